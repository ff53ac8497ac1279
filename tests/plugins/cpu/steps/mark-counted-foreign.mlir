// STEP: foreign:mark-counted
// FLAGS: --set=stage.lower.count-accesses=true
gpu.binary @prebuilt [#gpu.object<#nvvm.target,
    ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }">]

// CHECK: {{^}}// The cpu device counts the accesses
