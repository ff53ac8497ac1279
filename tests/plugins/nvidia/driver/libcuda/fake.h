/* A strict stand-in for libcuda.so.1; tests/support/fake_cuda.py says how to use it.
 *
 * Its functions are defined under cuda.h's own declarations, so they have NVIDIA's prototypes and
 * symbol versions. What a correct program can run into is an error code, as in CUDA. Misuse, also
 * of a kind that CUDA would let pass, ends the process. */
#ifndef FAKE_CUDA_H
#define FAKE_CUDA_H

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* calls.c */

typedef enum needs { NOTHING, INIT, CONTEXT } needs;

CUresult begin_call(const char *symbol, needs needs);
void end_call(CUresult *unused);

/* Opens every function. It holds the one lock until the function returns. */
#define CALL(needs)                                                                                \
  __attribute__((cleanup(end_call))) CUresult injected = begin_call(__func__, needs);              \
  if (injected) return injected

_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

/* Adds members to this call's line in the log. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

long long setting(const char *name, long long otherwise);
bool lacks(const char *feature);
int driver_version(void);

extern bool initialized;

/* An injected failure has left the program no way to give everything back. */
extern bool leaks_excused;

/* objects.c */

typedef enum kind { CONTEXT_KIND, STREAM, EVENT, MODULE, FUNCTION, POOL } kind;

/* What a handle points to. Addresses are never reused. */
typedef struct object {
  kind kind;
  bool alive;
  int device;
  int number; /* among those of its kind, from 1 */
  void *state;
} object;

void *create(kind kind, int device, size_t state_bytes);
object *live(const void *handle, kind kind);
object *live_here(const void *handle, kind kind); /* and in the current context */
object *next_live(object *after, kind kind);
const char *kind_name(kind kind);

/* devices.c */

enum { MAX_DEVICES = 8, MAX_PITCH = INT32_MAX };
bool has_context(void);
int current_device(void);
int capability(int device); /* 10 * major + minor */
size_t stack_limit(void);
int attribute(int device, CUdevice_attribute name);

/* streams.c. Work runs only when something waits for it, so a missing wait shows. */

typedef void (*work)(void *data);

/* Copies `data`. `run` may be NULL. */
void enqueue(CUstream stream, work run, const void *data, size_t bytes);
void finish_everything(void);

/* Whether work on the stream goes into a graph; and a violation if any stream's does. */
bool is_captured(CUstream stream);
void require_no_capture(void);

/* memory.c */

/* Where the stand-in can reach a range. `enqueueing` is false once the work runs. */
char *reach(CUdeviceptr address, size_t bytes, bool enqueueing);

/* "device", "managed", "pinned" or "registered"; NULL for any other address. */
const char *memory_at(CUdeviceptr address);
void require_no_memory(int device);
void drop_graph_memory(void);

/* The device whose own memory holds the address, or -1; and whether that is a pool's. */
int owner_of(CUdeviceptr address);
bool is_pooled(CUdeviceptr address);

/* fatbin.c */

typedef struct image {
  char target[24];
  bool is_ptx;
  char *code;
  size_t size;
} image;

enum { MAX_PARAMETERS = 1024 };
typedef struct kernel {
  char *name;
  const object *module;
  int parameter_count;
  int parameter_sizes[MAX_PARAMETERS];
  int static_shared, max_threads, max_dynamic_shared;
  bool large_clusters;
} kernel;

CUresult choose_image(const void *fatbin, int gpu, image *chosen);
bool read_kernel(const image *image, const char *name, int gpu, kernel *facts);

#endif
