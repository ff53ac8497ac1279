/* Loops of empty launches: through a generated function, and by bare cuLaunchKernel. */
#include <stddef.h>

typedef int generated(void);

/* As in cuda.h. */
typedef int launch_kernel(void *function, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, unsigned shared, void *stream, void **parameters, void **extra);

int launch_generated(generated *launch, int count) {
  int status = 0;
  while (count-- && !status) status = launch();
  return status;
}

int launch_bare(launch_kernel *launch, void *function, void *stream, int count) {
  int status = 0;
  while (count-- && !status) status = launch(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
  return status;
}
