/* CUDA's rules for which code runs on which GPU. */
#include <string.h>

#include "device.h"

/* In rising order of what the code may use, and so of preference. */
typedef enum features { PORTABLE, FAMILY, ARCHITECTURE } features;

typedef struct target {
  bool is_cubin;
  int version; /* 10 * major + minor */
  features features;
} target;

enum { VERSION_LIMIT = 1000 };

static bool parse(const char *text, target *parsed) {
  *parsed = (target){.is_cubin = strncmp(text, "sm_", 3) == 0};
  if (!parsed->is_cubin && strncmp(text, "compute_", 8) != 0) return false;
  for (text = strchr(text, '_') + 1; *text >= '0' && *text <= '9'; text++) {
    parsed->version = parsed->version * 10 + (*text - '0');
    if (parsed->version >= VERSION_LIMIT) return false;
  }
  if (*text == 'a' || *text == 'f') parsed->features = *text++ == 'a' ? ARCHITECTURE : FAMILY;
  return parsed->version >= 10 && !*text;
}

static bool runs(target code, int gpu) {
  if (code.features == ARCHITECTURE) return code.version == gpu;
  if (code.version > gpu) return false;
  bool crosses_majors = !code.is_cubin && code.features == PORTABLE;
  return crosses_majors || code.version / 10 == gpu / 10;
}

/* CUDA takes any cubin that runs before it compiles PTX, and of each kind the newest. */
int gb_cuda_fit(const gb_device_info *info, const char *name) {
  target gpu, code;
  if (!parse(info->target, &gpu) || !parse(name, &code) || !runs(code, gpu.version)) return 0;
  return (code.is_cubin * VERSION_LIMIT + code.version) * (ARCHITECTURE + 1) + (int)code.features;
}
