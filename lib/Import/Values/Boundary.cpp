//===- Boundary.cpp - A program's arguments and results -------------------===//

#include "Values/Boundary.h"
#include "Values/Sizes/Scope.h"
#include "thunderc/Prims/Limits.h"

namespace thunderc::importer {

static thread_local Boundary *current = nullptr;

prims::Builder &builder() {
  // The counter itself is called from MLIR, so it cannot refuse.
  require(current->counter.ops <= limits::prims,
          "the program decomposes into more than {0} primitive operations",
          limits::prims);
  return current->ownBuilder;
}

Imitations &imitations() { return current->ownImitations; }

void requireUnaliased(mlir::Value tensor) {
  forEachNode(current->signature.arguments, [&](Tree &node) {
    if (node.kind == Tree::Kind::Tensor &&
        current->function.getArgument(node.slot) == tensor)
      node.traits |= Tree::Unaliased;
  });
}

void Boundary::RefusingBuilder::refuse(const std::string &message) {
  importer::refuse("{0}", message);
}

Boundary::Boundary(mlir::Location loc)
    : module(mlir::ModuleOp::create(loc)), ownBuilder(loc, loc.getContext()) {
  loc.getContext()->loadDialect<prims::PrimsDialect, mlir::func::FuncDialect>();
  ownBuilder.setInsertionPointToEnd(module->getBody());
  function = mlir::func::FuncOp::create(ownBuilder, mainFunctionName,
                                        ownBuilder.getFunctionType({}, {}));
  ownBuilder.setInsertionPointToEnd(function.addEntryBlock());
  ownBuilder.setListener(&counter);
  current = this;
  defaultDType() = DType::F32;
}

Boundary::~Boundary() { current = nullptr; }

Object Boundary::argument(const syntax::Binding &binding, Tree &tree) {
  using Kind = syntax::Type::Kind;
  syntax::Type type = SizeScope::current().resolve(binding);
  tree.name = binding.name;
  tree.stateKey = binding.stateKey;
  tree.traits |= binding.isUnaliased ? Tree::Unaliased : 0;
  if (type.kind == Kind::Constant) {
    tree.constant = type.constant;
    return fromLiteral(type.constant);
  }
  if (type.kind != Kind::Tensor && type.kind != Kind::Number) {
    tree.kind = Tree::Kind::Ignored;
    return OpaqueArgument{&tree};
  }

  Exprs sizes = type.kind == Kind::Tensor ? type.sizes : Exprs();
  llvm::Expected<prims::TensorType> checked = prims::checkedType(
      function.getContext(), type.dtype, sizes, type.strides);
  if (!checked)
    refuseAt(type.loc, "{0}: {1}", binding.name, toString(checked.takeError()));
  tree.kind =
      type.kind == Kind::Tensor ? Tree::Kind::Tensor : Tree::Kind::Number;
  tree.slot = function.front().getNumArguments();
  Tensor tensor = function.front().addArgument(
      checked->withStrides(type.strides.value_or(contiguousStrides(sizes))),
      function.getLoc());
  return type.kind == Kind::Tensor ? tensor
                                   : SizeScope::current().declareNumber(
                                         binding, type, tensor, tree.slot);
}

SmallVector<Object, 2> Boundary::unpack(Tree &tree,
                                        ArrayRef<syntax::Binding> items) {
  tree.kind = Tree::Kind::Tuple;
  tree.items.resize(items.size());
  SmallVector<Object, 2> objects;
  for (auto [binding, item] : llvm::zip_equal(items, tree.items))
    objects.push_back(argument(binding, item));
  return objects;
}

Tree Boundary::result(const Object &object) {
  Tree tree;
  if (const auto *collection = object.getIf<Collection>()) {
    tree.kind = collection->kind;
    for (const Object &item : collection->items)
      tree.items.push_back(result(item));
    for (auto [item, key] : llvm::zip(tree.items, collection->keys))
      item.name = key;
  } else if (const auto *text = object.getIf<std::string>()) {
    tree.constant = *text;
  } else if (const auto *tensor = object.getIf<Tensor>()) {
    require(!tensor->isNumber() || !tensor->is(Complexes),
            "a complex number is not supported as a result");
    tree.kind = tensor->isNumber() ? Tree::Kind::Number : Tree::Kind::Tensor;
    tree.slot = function.front().getNumArguments() + results.size();
    results.push_back(*tensor);
  } else if (!object.isNone()) {
    refuse("cannot return {0}", object.describe());
  }
  return tree;
}

mlir::OwningOpRef<mlir::ModuleOp> Boundary::finish(const Object &object) {
  signature.results = result(object);
  mlir::func::ReturnOp::create(ownBuilder, results);
  function.setType(
      ownBuilder.getFunctionType(function.front().getArgumentTypes(),
                                 mlir::ValueRange(results).getTypes()));
  signature.write(function);
  return std::move(module);
}

} // namespace thunderc::importer
