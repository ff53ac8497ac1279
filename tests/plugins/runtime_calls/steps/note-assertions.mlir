// STEP: outline:note-assertions
// Host code is compiled without locations, so an assertion carries the line that it reports.
func.func @require(%ok: i1) {
  // CHECK: cf.assert %arg0, "not ok" {gpubuild.place = "main.mlir:[[@LINE+1]]: require"}
  cf.assert %ok, "not ok"
  return
}
