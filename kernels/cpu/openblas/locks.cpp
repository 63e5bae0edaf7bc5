// OpenMP's simple locks, for the OpenBLAS inside libfusefit alone; they are not exported.
//
// OpenBLAS makes its locks once. LLVM's runtime, which conda puts in the place of GNU's, forgets all locks in
// the child of a fork(), where the next threaded product would crash. These keep their whole state in the
// caller's omp_lock_t, which is one int.
#include <atomic>

extern "C" {

void omp_init_lock(int* lock) { std::atomic_ref(*lock).store(0); }

int omp_test_lock(int* lock) { return std::atomic_ref(*lock).exchange(1) == 0 ? 1 : 0; }

void omp_set_lock(int* lock) {
  while (omp_test_lock(lock) == 0) std::atomic_ref(*lock).wait(1);
}

void omp_unset_lock(int* lock) {
  std::atomic_ref(*lock).store(0);
  std::atomic_ref(*lock).notify_one();
}

void omp_destroy_lock(int* /*lock*/) {}

}  // extern "C"
