//===- Base.td - The prims dialect, its type and attributes *- tablegen -*-===//

#ifndef THUNDERC_PRIMS_BASE_TD
#define THUNDERC_PRIMS_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Prims_Dialect : Dialect {
  let name = "prims";
  let cppNamespace = "::thunderc::prims";
  let summary = "Whole-tensor operations that neither promote nor broadcast";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{ void registerTypesAndAttributes(); }];
}

def Tensor : TypeDef<Prims_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "a tensor";
  let description = [{
    `<f32[4, 8]>` has a dtype and sizes. `<f32[4, 8][8, 1]>` also has the
    strides, in elements, that eager PyTorch would give it. Strides never change
    what a pure operation computes.
  }];
  let parameters = (ins "::thunderc::DType":$dtype, "::thunderc::Exprs":$shape,
                        "std::optional<::thunderc::Exprs>":$layout);
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let builders = [TypeBuilder<(ins "DType":$dtype, "ArrayRef<Expr>":$sizes), [{
    return $_get($_ctxt, dtype, Exprs(sizes), std::nullopt);
  }]>];
  let extraClassDeclaration = [{
    static constexpr int64_t maxRank = 64;

    DType getDtype() const;
    ArrayRef<Expr> getSizes() const;
    bool hasStrides() const;
    ArrayRef<Expr> getStrides() const;

    int64_t getRank() const { return static_cast<int64_t>(getSizes().size()); }
    Expr getNumElements() const { return product(getSizes()); }
    bool isEmpty() const { return llvm::is_contained(getSizes(), 0); }
    TensorType withDtype(DType dtype) const {
      return get(getContext(), dtype, getSizes());
    }
    TensorType withSizes(ArrayRef<Expr> sizes) const {
      return get(getContext(), getDtype(), sizes);
    }
    TensorType withStrides(ArrayRef<Expr> strides) const {
      return get(getContext(), getDtype(), Exprs(getSizes()), Exprs(strides));
    }
    TensorType withoutStrides() const { return withDtype(getDtype()); }
  }];
}

def Exprs : AttrDef<Prims_Dialect, "Exprs"> {
  let mnemonic = "exprs";
  let summary = "a list of sizes, such as `[2, s0]`";
  let parameters = (ins TypeParameter<"ArrayRef<Expr>", "">:$value);
  let hasCustomAssemblyFormat = 1;
  let genStorageClass = 0;
  let genAccessors = 0;
  let returnType = "::llvm::ArrayRef<::thunderc::Expr>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall =
      "::thunderc::prims::ExprsAttr::get($_builder.getContext(), $0)";
  let extraClassDeclaration = [{ ArrayRef<Expr> getValue() const; }];
}

def IndexMap : AttrDef<Prims_Dialect, "IndexMap"> {
  let mnemonic = "map";
  let summary = "expressions over a shape's axes: `[3, 2] -> [2*i0 + i1]`";
  let parameters = (ins "ExprsAttr":$domain, "ExprsAttr":$image);
  let hasCustomAssemblyFormat = 1;
  let builders = [AttrBuilder<(ins "ArrayRef<Expr>":$sizes,
                                   "ArrayRef<Expr>":$indices), [{
    return $_get($_ctxt, ExprsAttr::get($_ctxt, sizes),
                 ExprsAttr::get($_ctxt, indices));
  }]>];
  let extraClassDeclaration = [{
    ArrayRef<Expr> getSizes() const { return getDomain().getValue(); }
    ArrayRef<Expr> getIndices() const { return getImage().getValue(); }
    /// The indices at a position in the shape.
    Exprs at(ArrayRef<Expr> position) const;
  }];
}

// Stored as a number, printed by name with custom<Function>.
def FunctionAttr : Attr<I32Attr.predicate, "an elementwise prim"> {
  let storageType = "::mlir::IntegerAttr";
  let returnType = "::thunderc::Function";
  let convertFromStorage = "static_cast<::thunderc::Function>($_self.getInt())";
  let constBuilderCall = "$_builder.getI32IntegerAttr(static_cast<int>($0))";
}

// An i64 for bools and integers; an f64, exact in the dtype, for floats.
def ScalarAttr : AnyAttrOf<[I64Attr, F64Attr]>;

#endif // THUNDERC_PRIMS_BASE_TD
