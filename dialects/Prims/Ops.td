//===- Ops.td - The operations of the prims dialect --------*- tablegen -*-===//

include "Prims/Base.td"
include "Prims/Enums.td"
include "Prims/Interfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Prims_Op<string mnemonic, list<Trait> traits = []>
    : Op<Prims_Dialect, mnemonic, traits>;

// A pure operation with one result. `format` covers all but the types.
class Prims_ValueOp<string mnemonic, string format, list<Trait> traits = []>
    : Prims_Op<mnemonic, traits # [Pure, DeclareOpInterfaceMethods<Inferred>]> {
  let results = (outs Tensor:$result);
  let assemblyFormat = format # " attr-dict `:` type(operands) `->` type($result)";
}

include "Prims/Factories.td"
include "Prims/Elementwise.td"
include "Prims/Views.td"
include "Prims/Movement.td"
include "Prims/Reductions.td"
include "Prims/Effects.td"
