#include <cuda_runtime.h>

#include "buffer.hpp"
#include "cuda/cuda_backend.hpp"
#include "proofs/traffic.hpp"
#include "rough_features.hpp"

namespace fusefit::test {
namespace {

/// ReLU features and one target.
template <class Real>
class Problem {
 public:
  Problem(Backend& backend, Index rows, Index inputs, Index features, double density = 1)
      : backend_(backend),
        csr_(random_.array(rows, inputs, density)),
        points_(backend, std::vector<Real>(csr_.values.begin(), csr_.values.end())),
        weights_(backend, random_.array<Real>(inputs + 1, features).values),
        targets_(backend, random_.array<double>(rows, 1).values),
        offsets_(backend, csr_.offsets),
        indices_(backend, csr_.indices),
        design_{{{.activation = Activation::relu},
                 weights_.matrix(inputs, features),
                 weights_.data() + inputs * features},
                {points_.data(), rows, inputs},
                targets_.matrix(rows, 1)},
        result_(backend, std::max(rows, order()) * order()),
        vector_(backend, random_.array<double>(1, order()).values) {
    result_.zero();
    if (density == 1) return;
    design_.points.offsets = offsets_.data();
    design_.points.indices = indices_.data();
  }

  void panel() {
    const kernels::DevicePtr<kernels::Any> start(raw(result_.data()), element_of<Real>);
    backend_.design_panel({design_, {start, design_.points.count, order()}, &scratch_});
  }
  void gram(Element operands = element_of<Real>, Index fold = 1) {
    backend_.design_gram({design_, operands, result_.data(), &scratch_, {fold, 1}});
  }
  void product() {
    backend_.design_product({design_, vector_.matrix(1, order()), {}, result_.data(), &scratch_});
  }
  void rough_product() {
    rough_design_product(backend_, {design_, vector_.matrix(1, order()), {}, result_.data(), &scratch_});
  }

  Index order() const { return design_.order(); }
  Index input_words() const {
    return (points_.size() + weights_.size()) * Index{sizeof(Real) / 4} + 2 * targets_.size() +
           (design_.points.sparse() ? indices_.size() + 2 * offsets_.size() : 0);
  }
  Index panel_words() const {
    return input_words() + design_.points.count * order() * Index{sizeof(Real) / 4};
  }
  Index gram_words() const { return input_words() + 2 * order() * (order() + 1); }
  Index product_words() const { return input_words() + 6 * order(); }
  Index scratch_bytes() const { return scratch_.size(); }
  std::vector<double> result() const { return result_.download(); }

 private:
  Backend& backend_;
  reference::Random random_{1};
  reference::Csr csr_;
  kernels::Buffer<Real> points_, weights_;
  kernels::Buffer<double> targets_;
  kernels::Buffer<Index> offsets_;
  kernels::Buffer<std::int32_t> indices_;
  kernels::Design design_;
  kernels::Buffer<double> result_, vector_;
  kernels::Buffer<std::byte> scratch_;
};

class DesignTraffic : public TrafficTest {
 protected:
  void expect_only(const std::string& kernel) const {
    EXPECT_EQ(context.kernels_used(), std::vector{kernel});
  }
};

TEST_F(DesignTraffic, Panel) {
  Problem<float> problem(backend, 256, 128, 126);
  expect_within("panel, 256 x 128 to 126 features", {2.2, 1.05}, problem.panel_words(),
                [&] { problem.panel(); });
  expect_only("design_panel/product");
}

TEST_F(DesignTraffic, SparsePanel) {
  Problem<float> problem(backend, 256, 32, 126, 0.1);
  expect_within("panel, CSR 256 x 32 to 126", {6.2, 1.05}, problem.panel_words(), [&] { problem.panel(); });
  expect_only("design_panel/entries");
}

TEST_F(DesignTraffic, SparsePanelInF64) {
  Problem<double> problem(backend, 64, 32, 126, 0.1);
  expect_within("panel, f64 CSR 64 x 32 to 126", {4.4, 1.05}, problem.panel_words(),
                [&] { problem.panel(); });
}

TEST_F(DesignTraffic, FusedGram) {
  Problem<float> problem(backend, 256, 8, 126);
  expect_within("Gram, 256 x 8 to 126", {5.9, 1.05}, problem.gram_words(), [&] { problem.gram(); });
  expect_only("design_gram/fused");
}

TEST_F(DesignTraffic, GramByPanelsInF64) {
  Problem<double> problem(backend, 128, 32, 254);
  expect_within("Gram, f64 128 x 32 to 254", {4.1, 1.05}, problem.gram_words(), [&] { problem.gram(); });
  expect_only("design_gram/panels");
}

TEST_F(DesignTraffic, SketchInBf16) {
  Problem<float> problem(backend, 2048, 64, 126);
  expect_within("sketch, bf16 2048 x 64 to 126", {9.1, 1.05}, problem.gram_words(),
                [&] { problem.gram(Element::bf16, 2); });
  expect_only("design_gram/split");
}

TEST_F(DesignTraffic, SplitProduct) {
  Problem<float> problem(backend, 512, 64, 256);
  expect_within("A^T A v, 512 x 64 to 256", {7.8, 1.05}, problem.product_words(), [&] { problem.product(); });
  expect_only("design_product/split");
}

// The race detector sees this kernel only here. Three stages use a buffer twice.
TEST_F(DesignTraffic, GroupProduct) {
  Context forced({.device = "cuda", .variant = "wgmma"});
  Problem<float> problem(forced.backend(), 768, 64, 256);
  expect_within("A^T A v, 768 x 64 to 256, wgmma", {8, 1.05}, problem.product_words(),
                [&] { problem.product(); });
}

TEST_F(DesignTraffic, RoughProduct) {
  Problem<float> problem(backend, 512, 64, 256), deep(backend, 256, 96, 256);
  expect_within("A^T A v, rough 512 x 64 to 256", {5.6, 1.05}, problem.product_words(),
                [&] { problem.rough_product(); });
  expect_within("A^T A v, rough 256 x 96 to 256", {5.4, 1.05}, deep.product_words(),
                [&] { deep.rough_product(); });
  expect_only("design_product/rough");
}

TEST_F(DesignTraffic, ProductByPanelsInF64) {
  Problem<double> problem(backend, 256, 32, 126);
  expect_within("A^T A v, f64 256 x 32 to 126", {11.2, 1.05}, problem.product_words(),
                [&] { problem.product(); });
  expect_only("design_product/panels");
}

TEST_F(DesignTraffic, ScratchDoesNotGrowPastOneChunk) {
  emulator::machine().multiprocessors = 1;
  Context card({.device = "cuda"});
  const auto scratch_for = [&](Index rows) {
    Problem<float> summed(card.backend(), rows, 1, 1), multiplied(card.backend(), rows, 1, 1);
    summed.gram(Element::bf16);
    multiplied.product();
    return std::pair(summed.scratch_bytes(), multiplied.scratch_bytes());
  };
  EXPECT_EQ(scratch_for(2048), scratch_for(2048 + 300));
}

TEST_F(DesignTraffic, AGraphRepeatsTheOperations) {
  cudaStream_t stream = static_cast<kernels::cuda::CudaBackend&>(backend).stream();
  Problem<float> direct(backend, 512, 2, 3), replayed(backend, 512, 2, 3);
  const auto work = [](Problem<float>& problem) {
    problem.gram();
    problem.gram(Element::bf16);
    problem.product();
  };
  for (Problem<float>* problem : {&direct, &direct, &replayed}) work(*problem);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
  work(replayed);
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  EXPECT_NE(replayed.result(), direct.result());
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph, 0), cudaSuccess);
  ASSERT_EQ(cudaGraphLaunch(executable, stream), cudaSuccess);
  EXPECT_EQ(replayed.result(), direct.result());
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

}  // namespace
}  // namespace fusefit::test
