//===- Ops.td - The operations of the kernel dialect -------*- tablegen -*-===//

include "Kernel/Base.td"
include "Prims/Enums.td"

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

include "Kernel/Program.td"
include "Kernel/Elements.td"
