// STEP: interface:choose-exports
// CHECK: exported[0] = Export({{.*}} name='math_id', arguments=('arg0',), results=('out',))
// CHECK-NOT: exported[
func.func @math.id(%x: f32) -> f32 { return %x : f32 }

// CHECK: main.mlir:[[@LINE+1]]: warning: `rt_free` is not exported: names that start with rt_
func.func @rt_free() { return }
