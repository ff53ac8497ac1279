/* The order in which a sparse tensor stores a list of entries. */
#include "gpubuild/support.h"

typedef struct table {
  const int64_t *keys; /* a row for each entry, none negative */
  int64_t width;
} table;

static bool precedes(table rows, int64_t one, int64_t other) {
  const int64_t *a = rows.keys + one * rows.width, *b = rows.keys + other * rows.width;
  for (int64_t level = 0; level < rows.width; level++)
    if (a[level] != b[level]) return a[level] < b[level];
  return false;
}

/* Stable, and linear where the halves are in order already. */
static void merge_sort(table rows, int64_t *order, int64_t count, int64_t *scratch) {
  if (count < 2) return;
  int64_t half = count / 2;
  merge_sort(rows, order, half, scratch);
  merge_sort(rows, order + half, count - half, scratch);
  if (!precedes(rows, order[half], order[half - 1])) return;
  for (int64_t at = 0; at < half; at++) scratch[at] = order[at];
  for (int64_t left = 0, right = half, at = 0; left < half; at++) {
    bool takes_right = right < count && precedes(rows, order[right], scratch[left]);
    order[at] = takes_right ? order[right++] : scratch[left++];
  }
}

/* By the first key alone, as far as `count` buckets can tell it. That leaves nothing more to do for
 * the usual transposition. */
static void bucket_sort(table rows, int64_t *order, int64_t count, int64_t *ends) {
  int64_t max_key = 0;
  int shift = 0;
  for (int64_t row = 0; row < count; row++)
    if (rows.keys[row * rows.width] > max_key) max_key = rows.keys[row * rows.width];
  while (max_key >> shift >= count) shift++;
  for (int64_t row = 0; row < count; row++) ends[(rows.keys[row * rows.width] >> shift) + 1]++;
  for (int64_t bucket = 1; bucket < count; bucket++) ends[bucket] += ends[bucket - 1];
  for (int64_t row = 0; row < count; row++)
    order[ends[rows.keys[row * rows.width] >> shift]++] = row;
}

/* Fills `sorted` with the numbers of as many first rows of `keys`. Equal rows keep their order. */
GB_WEAK void _mlir_ciface_sortSparseTensorEntries(const gb_memref *keys, const gb_memref *sorted) {
  table rows = {(int64_t *)keys->aligned + keys->offset, keys->shape[1]};
  int64_t *order = (int64_t *)sorted->aligned + sorted->offset, count = sorted->shape[0];
  if (!count) return;
  int64_t *scratch = gb_owned_new((size_t)(count + 1) * sizeof *scratch);
  bucket_sort(rows, order, count, scratch);
  merge_sort(rows, order, count, scratch);
  gb_owned_free(scratch);
}
