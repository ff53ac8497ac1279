/* `fit GPU TARGET...` prints how well each target fits the GPU. */
#include "rig.h"

int main(int count, char **arguments) {
  snprintf(the.info.target, sizeof the.info.target, "%s", arguments[1]);
  for (int i = 2; i < count; i++) printf("%d\n", gb_driver_cuda.fit(&the.info, arguments[i]));
  return 0;
}
