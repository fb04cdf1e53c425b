//===- Base.td - The kernel dialect and its type -----------*- tablegen -*-===//

#ifndef THUNDERC_KERNEL_BASE_TD
#define THUNDERC_KERNEL_BASE_TD

include "Kernel/Enums.td"
include "Kernel/Interfaces.td"
include "Prims/Base.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::thunderc::kernel";
  let summary = "Loop nests over buffers, with the loops left to a schedule";
  let dependentDialects = ["prims::PrimsDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def Buffer : TypeDef<Kernel_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "memory for a number of elements: `<f32[1024]>`";
  let parameters = (ins "prims::TensorType":$content);
  let assemblyFormat = "`` $content";
  let genVerifyDecl = 1;
  let builders = [TypeBuilder<(ins "DType":$dtype, "const Expr &":$length), [{
    return $_get($_ctxt, prims::TensorType::get($_ctxt, dtype, length));
  }]>];
  let extraClassDeclaration = [{
    DType getDtype() const { return getContent().getDtype(); }
    const Expr &getLength() const { return getContent().getSizes().front(); }
    Expr getBytes() const { return getLength() * info(getDtype()).bytes; }
  }];
}

defvar ReadBuffer = Arg<Buffer, "", [MemRead]>;
defvar WrittenBuffer = Arg<Buffer, "", [MemWrite]>;

class Kernel_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<Kernel_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

// Fields that are left out of the text have their default.
class IntField<string default> : DefaultValuedParameter<"int64_t", default>;
def Flag : DefaultValuedParameter<"bool", "false">;

def RegisterTile : Kernel_Attr<"RegisterTile", "tile"> {
  let summary = "The part of a product's result that a CPU keeps in registers";
  let description = [{
    It has `rows` rows of `vectors` registers, each with `lanes` columns along
    `axis`. `dot` names the instruction that multiplies, if that is not the plain
    multiply-add. docs/schedules.md has a picture.

    A constant right operand is packed in so many `sections`, or not at all for 0.
  }];
  let parameters = (ins "int64_t":$axis, "int64_t":$lanes, "int64_t":$vectors,
                        "int64_t":$rows, StringRefParameter<"", "\"\"">:$dot,
                        IntField<"1">:$sections);
  let extraClassDeclaration = [{
    /// The columns, which are also those of a panel.
    int64_t getWidth() const { return getLanes() * getVectors(); }
  }];
}

include "Kernel/Schedules.td"
include "Kernel/Targets.td"

#endif // THUNDERC_KERNEL_BASE_TD
