#include <stdio.h>
#include <unistd.h>

#include "fake.h"

enum { VIOLATION_STATUS = 97, HEADER = 16 };

_Atomic int fake_objects, fake_countdown = -1;

void violation(const char *function, const char *rule) {
  fprintf(stderr, "fake libcusparse: %s requires %s\n", function, rule);
  _exit(VIOLATION_STATUS);
}

bool begin_call(const char *name) {
  CUcontext context;
  REQUIRE(cuCtxGetCurrent(&context) == CUDA_SUCCESS && context);
  const char *path = getenv("FAKE_CUSPARSE_LOG");
  FILE *log = path ? fopen(path, "ae") : NULL;
  if (log) fprintf(log, "%s\n", name), fclose(log);
  return fake_countdown >= 0 && fake_countdown-- == 0;
}

void *create(kind kind, size_t bytes) {
  char *memory = calloc(1, HEADER + bytes);
  *memory = (char)kind;
  fake_objects++;
  return memory + HEADER;
}

void *live(const void *object, kind kind) {
  REQUIRE(object && ((const char *)object)[-HEADER] == (char)kind);
  return (void *)object;
}

cusparseStatus_t destroy(const void *object, kind kind) {
  ((char *)live(object, kind))[-HEADER] = 0;
  fake_objects--;
  return CUSPARSE_STATUS_SUCCESS;
}

static cusparseStatus_t version_part(const char *variable, const char *otherwise,
                                     libraryPropertyType part, int *value) {
  int parts[3];
  const char *version = getenv(variable) ? getenv(variable) : otherwise;
  REQUIRE(sscanf(version, "%d.%d.%d", parts, parts + 1, parts + 2) == 3 && part <= PATCH_LEVEL);
  *value = parts[part];
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseGetProperty(libraryPropertyType part, int *value) {
  return version_part("FAKE_CUSPARSE_VERSION", "12.6.3", part, value);
}

cusparseStatus_t cusparseLtGetProperty(libraryPropertyType part, int *value) {
  return version_part("FAKE_CUSPARSELT_VERSION", "0.8.0", part, value);
}
