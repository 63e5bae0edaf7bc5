/* Part of <fusefit/fusefit.h>: errors, devices and contexts. */

typedef int32_t fusefit_status;
enum {
  FUSEFIT_OK,
  FUSEFIT_BAD_INPUT,
  FUSEFIT_UNAVAILABLE,
  FUSEFIT_OUT_OF_MEMORY,
  FUSEFIT_NUMERICAL,
  FUSEFIT_SYSTEM,
  FUSEFIT_CANCELLED,
  FUSEFIT_CALLBACK_FAILED
};

/* The message of the last call that failed on this thread, until the next one does. Never null. */
const char* fusefit_last_error(void);
const char* fusefit_version(void);

/* In an option that allows it, this leaves the choice to the library. */
enum { FUSEFIT_AUTO = -1 };

enum {
  FUSEFIT_PRECISION_AUTO,
  FUSEFIT_PRECISION_F64,
  FUSEFIT_PRECISION_F32,
  FUSEFIT_PRECISION_BF16,
  FUSEFIT_PRECISION_F16
};

/* Device memory, 256-byte aligned and ordered on the context's stream; or null if there is none. */
typedef void* (*fusefit_allocate)(void* user, size_t bytes);
typedef void (*fusefit_release)(void* user, void* block, size_t bytes);

typedef struct fusefit_context_options {
  const char* device;  /* "auto", "cpu", "cuda" or "cuda:N"; null is "auto" */
  const char* variant; /* null lets the back end choose */
  int32_t threads;     /* 0 takes all */
  int32_t precision;
  void* stream;              /* a borrowed cudaStream_t; null makes the context create its own */
  fusefit_allocate allocate; /* both or neither */
  fusefit_release release;
  void* user;
} fusefit_context_options;

void fusefit_context_options_init(fusefit_context_options* options);

/* One thread at a time uses a context and the handles that were made on it. Those keep it alive, so handles
 * may be destroyed in any order. Destroying null does nothing, and a call that fails to make a handle leaves
 * null. */
typedef struct fusefit_context fusefit_context;

fusefit_status fusefit_context_create(const fusefit_context_options* options, fusefit_context** context);
void fusefit_context_destroy(fusefit_context* context);
fusefit_status fusefit_synchronize(fusefit_context* context);
/* The kernel variants that have run, with spaces between them. The text holds until the next such call. */
fusefit_status fusefit_kernels_used(fusefit_context* context, const char** names);

typedef struct fusefit_device_info {
  char name[32];
  char description[224];
  int64_t memory_bytes;
} fusefit_device_info;

fusefit_status fusefit_context_device(const fusefit_context* context, fusefit_device_info* info);
fusefit_status fusefit_device_count(int64_t* count);
/* In the order that "auto" prefers. */
fusefit_status fusefit_device(int64_t index, fusefit_device_info* info);
