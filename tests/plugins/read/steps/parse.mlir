// STEP: read:parse
// Nested modules become one. Private symbols that share a name are kept apart.
module @first {
  func.func private @helper() { return }
  func.func @f() {
    call @helper() : () -> ()
    return
  }
}
module @second {
  func.func private @helper() { return }
  func.func private @f()
  func.func @g() {
    call @helper() : () -> ()
    call @f() : () -> ()
    return
  }
}

// CHECK:      {{^}}module {
// CHECK-NEXT:   func.func private @helper()
// CHECK:        func.func @f()
// CHECK-NEXT:     call @helper()
// CHECK:        func.func private @helper_1()
// CHECK-NOT:    func.func private @f
// CHECK:        func.func @g()
// CHECK-NEXT:     call @helper_1()
// CHECK-NEXT:     call @f()
