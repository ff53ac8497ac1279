#include "ranges.h"

/* The tree is a treap whose priorities are a hash of the address. */
static uint64_t priority(const gb_range *range) {
  uint64_t bits = range->span.low * UINT64_C(0x9e3779b97f4a7c15);
  return (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static gb_range **toward(gb_range *node, const gb_range *range) {
  return range->span.low < node->span.low ? &node->left : &node->right;
}

void gb_range_insert(gb_range **tree, gb_range *range) {
  while (*tree && priority(*tree) > priority(range)) tree = toward(*tree, range);
  gb_range **left = &range->left, **right = &range->right;
  for (gb_range *node = *tree; node;) {
    if (node->span.low < range->span.low) {
      *left = node;
      left = &node->right;
      node = *left;
    } else {
      *right = node;
      right = &node->left;
      node = *right;
    }
  }
  *left = *right = NULL;
  *tree = range;
}

void gb_range_remove(gb_range **tree, gb_range *range) {
  while (*tree != range) tree = toward(*tree, range);
  gb_range *left = range->left, *right = range->right;
  while (left && right) {
    if (priority(left) > priority(right)) {
      *tree = left;
      tree = &left->right;
      left = *tree;
    } else {
      *tree = right;
      tree = &right->left;
      right = *tree;
    }
  }
  *tree = left ? left : right;
}

void *gb_range_first(gb_range *tree, gb_span span) {
  gb_range *lowest = NULL;
  while (tree) {
    if (tree->span.high > span.low) {
      lowest = tree;
      tree = tree->left;
    } else {
      tree = tree->right;
    }
  }
  return lowest && lowest->span.low < span.high ? lowest : NULL;
}

void *gb_range_next(gb_range *tree, const gb_range *range, gb_span span) {
  return gb_range_first(tree, (gb_span){range->span.high, span.high});
}
