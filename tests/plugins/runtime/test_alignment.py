"""Tensor cores and Blackwell's widest accesses need 32 bytes, which `malloc` does not give."""

import re

TILE, MATRIX = '!gpu.mma_matrix<16x16xf32, "COp">', "memref<16x16xf32>"
ROWS = "memref<32xvector<8xf32>>"
WARP = """gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
    threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)"""
NUMBERS = """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index"""
SOURCE = f"""
func.func @tile(%from: {MATRIX}, %to: {MATRIX}) {{
  {NUMBERS}
  {WARP} {{
    %first = memref.load %from[%c0, %c1] : {MATRIX}
    memref.store %first, %to[%c0, %c0] : {MATRIX}
    gpu.terminator
  }}
  {WARP} {{
    %t = gpu.subgroup_mma_load_matrix %from[%c0, %c0] {{leadDimension = 16 : index}}
        : {MATRIX} -> {TILE}
    gpu.subgroup_mma_store_matrix %t, %to[%c0, %c0] {{leadDimension = 16 : index}}
        : {TILE}, {MATRIX}
    gpu.terminator
  }}
  return
}}
func.func @own(%from: {MATRIX}, %to: {MATRIX}) {{
  %heap = memref.alloc() : {MATRIX}
  %stack = memref.alloca() : {MATRIX}
  func.call @tile(%from, %heap) : ({MATRIX}, {MATRIX}) -> ()
  func.call @tile(%heap, %stack) : ({MATRIX}, {MATRIX}) -> ()
  func.call @tile(%stack, %to) : ({MATRIX}, {MATRIX}) -> ()
  memref.dealloc %heap : {MATRIX}
  return
}}
func.func @pinned(%from: {MATRIX}, %to: {MATRIX}) {{
  %source = memref.cast %from : {MATRIX} to memref<*xf32>
  %destination = memref.cast %to : {MATRIX} to memref<*xf32>
  gpu.host_register %source : memref<*xf32>
  gpu.host_register %destination : memref<*xf32>
  func.call @tile(%from, %to) : ({MATRIX}, {MATRIX}) -> ()
  return
}}
func.func @cast(%from: memref<256xf32>, %to: memref<256xf32>) {{
  {NUMBERS}
  {WARP} {{
    %source = vector.type_cast %from : memref<256xf32> to memref<vector<256xf32>>
    %destination = vector.type_cast %to : memref<256xf32> to memref<vector<256xf32>>
    %all = memref.load %source[] : memref<vector<256xf32>>
    memref.store %all, %destination[] : memref<vector<256xf32>>
    gpu.terminator
  }}
  return
}}
func.func @wide(%from: {ROWS}, %to: {ROWS}) {{
  {NUMBERS}
  {WARP} {{
    %row = memref.load %from[%tx] : {ROWS}
    memref.store %row, %to[%tx] : {ROWS}
    gpu.terminator
  }}
  return
}}
"""
CALLER = r"""
#include <stdio.h>
#include <string.h>
#include "k.h"
static _Alignas(32) float from[264], to[264];
#define TRY(function, ...)                                          \
  memset(to, 0, sizeof to);                                         \
  printf("%d ", function((void *)&(struct array){from + 4, {__VA_ARGS__}}, \
                         (void *)&(struct array){to + 4, {__VA_ARGS__}}));  \
  printf("%g %g\n", to[4], to[259])
struct array { float *data; int64_t shape[4]; };
int main(void) {
  for (int i = 0; i < 264; i++) from[i] = (float)i;
  TRY(k_tile, 16, 16, 16, 1);
  TRY(k_own, 16, 16, 16, 1);
  TRY(k_pinned, 16, 16, 16, 1);
  TRY(k_cast, 256, 1);
  TRY(k_wide, 32, 1);
  float *device;
  k_rt_allocate(sizeof to, (void **)&device);
  struct array skewed = {device + 4, {32, 1}};
  k_wide((void *)&(struct array){from, {32, 1}}, (void *)&skewed);
  puts(k_rt_error());
  struct array tile = {device + 4, {16, 16, 16, 1}};
  k_tile((void *)&(struct array){from, {16, 16, 16, 1}}, (void *)&tile);
  puts(k_rt_error());
}
"""


def test_host_arrays_are_copied_to_aligned_places_and_device_arrays_are_checked(project):
    project.compile(SOURCE, "--header=k.h", output="libk.a", targets=["cpu"])
    project.call("cc", project.write("main.c", CALLER), "libk.a", "-lm", "-o", "program")
    *results, refusal, tile_refusal = project.execute().stdout.splitlines()
    assert results == ["0 4 259"] * 5
    assert "argument 1 has elements of 32 bytes, and must be aligned to 32 on cpu" in refusal
    assert "tiles or wide vectors of argument 1, which must be aligned to 32" in tile_refusal


def test_dynamic_shared_memory_is_aligned_for_tiles(project):
    shared = "memref<16x16xf32, #gpu.address_space<workgroup>>"
    source = f"""gpu.module @kernels {{
      gpu.func @spill(%x: f32) kernel {{
        {NUMBERS}
        %all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
        %to = memref.view %all[%c0][] : memref<?xi8, #gpu.address_space<workgroup>> to {shared}
        %t = gpu.subgroup_mma_constant_matrix %x : {TILE}
        gpu.subgroup_mma_store_matrix %t, %to[%c0, %c0] {{leadDimension = 16 : index}}
            : {TILE}, {shared}
        gpu.return
      }}
    }}"""
    project.compile(source, output="k.ptx", targets=["sm_80"])
    assert re.findall(r"\.shared \.align (\d+)", (project / "k.ptx").read_text()) == ["32"]
