/* cuSPARSE and cuSPARSELt, loaded on first use and never closed, and their failures as ours. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "session.h"

gb_libcusparse gb_cusparse;

/* Before 0.6, cuSPARSELt numbered its compute types otherwise. */
static const struct {
  char name[12], file[20], packages[2][24]; /* for CUDA 12, and for later ones */
  int oldest[2];
} libraries[GB_LIBRARY_COUNT] = {
    {"cuSPARSE", "libcusparse.so.12", {"nvidia-cusparse-cu12", "nvidia-cusparse"}, {12, 1}},
    {"cuSPARSELt",
     "libcusparseLt.so.0",
     {"nvidia-cusparselt-cu12", "nvidia-cusparselt-cu13"},
     {0, 6}},
};

static struct {
  bool tried;
  gb_status status;
  gb_error error;
  int version[3];
} loads[GB_LIBRARY_COUNT];

gb_status gb_cusparse_advise(gb_library library, gb_error *error) {
  return gb_error_set(error, GB_NO_DEVICE,
                      "%s; install %s with `pip install --upgrade %s` in the active environment, "
                      "or name its folder in GPUBUILD_CUDA_LIBRARY_PATH",
                      error->message, libraries[library].name,
                      libraries[library].packages[gb_cuda.version >= 13000]);
}

#define NAME(name, parameters) #name "\0"
static const char names[] = GB_CUSPARSE_FUNCTIONS(NAME) GB_CUSPARSELT_FUNCTIONS(NAME)
    GB_CUSPARSELT_NEWER_FUNCTIONS(NAME);

static gb_library library_of(const char *function) {
  return strncmp(function, "cusparseLt", 10) ? GB_SPARSE_LIBRARY : GB_2TO4_LIBRARY;
}

/* gb_cusparse has a pointer for each of `names`, in order. Gives one that is missing, if any. */
static const char *find_functions(gb_library library, void *loaded) {
  const char *missing = NULL, *newer = GB_CUSPARSELT_NEWER_FUNCTIONS(NAME);
  char *slot = (char *)&gb_cusparse;
  for (const char *name = names; *name; name += strlen(name) + 1, slot += sizeof(void *)) {
    if (library_of(name) != library) continue;
    void *function = dlsym(loaded, name);
    memcpy(slot, &function, sizeof function);
    if (!function && strcmp(name, newer)) missing = name;
  }
  return missing;
}

static gb_status start(gb_library library, gb_error *error) {
  void *loaded = gb_cuda_find_library(libraries[library].file, error);
  if (!loaded) return GB_NO_DEVICE;
  const char *missing = find_functions(library, loaded);
  if (missing)
    return gb_error_set(error, GB_NO_DEVICE, "%s has no %s", libraries[library].file, missing);
  int *version = loads[library].version;
  const int *oldest = libraries[library].oldest;
  for (cu_enum part = GB_MAJOR_VERSION; part <= GB_PATCH_LEVEL; part++)
    (library == GB_2TO4_LIBRARY ? gb_cusparse.cusparseLtGetProperty
                                : gb_cusparse.cusparseGetProperty)(part, &version[part]);
  if (version[0] > oldest[0] || version[1] >= oldest[1]) return GB_OK;
  return gb_error_set(error, GB_NO_DEVICE, "%s is version %d.%d, and %d.%d is needed",
                      libraries[library].name, version[0], version[1], oldest[0], oldest[1]);
}

gb_status gb_cusparse_start(gb_library library, gb_error *error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  if (!loads[library].tried) loads[library].status = start(library, &loads[library].error);
  loads[library].tried = true;
  pthread_mutex_unlock(&lock);
  if (loads[library].status == GB_OK) return GB_OK;
  *error = loads[library].error;
  return gb_cusparse_advise(library, error);
}

gb_status gb_cusparse_check_blocks(gb_error *error) {
  const int *version = loads[GB_SPARSE_LIBRARY].version;
  if (version[1] > 6 || (version[1] == 6 && version[2] >= 3)) return GB_OK;
  return gb_error_set(error, GB_NO_DEVICE,
                      "cuSPARSE is version %d.%d.%d, and BSR needs 12.6.3; with a driver for CUDA "
                      "13, install it with `pip install --upgrade nvidia-cusparse`",
                      version[0], version[1], version[2]);
}

gb_status gb_cusparse_fail(gb_error *error, cu_result result, const char *call) {
  static const char statuses[][28] = {
      "SUCCESS",          "NOT_INITIALIZED", "ALLOC_FAILED",
      "INVALID_VALUE",    "ARCH_MISMATCH",   "MAPPING_ERROR",
      "EXECUTION_FAILED", "INTERNAL_ERROR",  "MATRIX_TYPE_NOT_SUPPORTED",
      "ZERO_PIVOT",       "NOT_SUPPORTED",   "INSUFFICIENT_RESOURCES",
  };
  gb_library library = library_of(call);
  const int *version = loads[library].version;
  bool is_out_of_memory = result == GB_CUSPARSE_STATUS_ALLOC_FAILED ||
                          result == GB_CUSPARSE_STATUS_INSUFFICIENT_RESOURCES;
  return gb_error_set(error, is_out_of_memory ? GB_OUT_OF_MEMORY : GB_DEVICE_ERROR,
                      "%s of %s %d.%d.%d failed with status %u, %s", call, libraries[library].name,
                      version[0], version[1], version[2], result,
                      result < sizeof statuses / sizeof *statuses ? statuses[result] : "unknown");
}
