/* Reads seeded mutations of a header, each from a buffer of exactly its size. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "gpubuild/weights.h"

static const char good[] =
    "{\"__metadata__\":{\"a\":\"\\u00e9\\n\",\"b\":[[1e3],null]},"
    "\"\\u0061\":{\"dtype\":\"F32\",\"shape\":[2,3],\"data_offsets\":[0,24]},"
    "\"b\":{\"shape\":[],\"more\":{},\"dtype\":\"I8\",\"data_offsets\":[24,25]}}  ";
static const gb_weight weights[] = {{"a", "F32", 2, (const uint64_t[]){2, 3}, 24, NULL},
                                    {"b", "I8", 0, (const uint64_t[]){0}, 1, NULL}};

static bool accepts(const char *text, size_t length) {
  char *header = memcpy(malloc(length), text, length);
  uint64_t offsets[2];
  gb_weight_fault fault;
  bool is_good =
      gb_find_weights(&(gb_weight_file){"f", 2, weights}, header, length, 25, offsets, &fault);
  assert(!is_good || (offsets[0] <= 1 && offsets[1] <= 24));
  free(header);
  return is_good;
}

int main(void) {
  static const char likely[] = "{}[]\",:\\u0199 ";
  int counts[2] = {0};
  assert(accepts(good, strlen(good)));
  for (size_t length = 0; length < strlen(good) - 2; length++) assert(!accepts(good, length));
  for (int round = 0; round < 50000; round++) {
    char text[sizeof good + 400];
    size_t length = strlen(strcpy(text, good));
    for (int edits = 1 + rand() % 3; edits; edits--) {
      size_t at = (size_t)rand() % length, added = rand() % 4 ? 0 : (size_t)rand() % 130;
      memmove(text + at + added, text + at, length - at);
      memset(text + at, rand() % 4 ? likely[rand() % (int)sizeof likely] : rand(), added + 1);
      length += added;
    }
    counts[accepts(text, rand() % 8 ? length : (size_t)rand() % length)]++;
  }
  printf("%d %d\n", counts[1], counts[0]);
}
