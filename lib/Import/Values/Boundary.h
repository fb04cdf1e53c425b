//===- Boundary.h - A program's arguments and results -----------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_VALUES_BOUNDARY_H
#define THUNDERC_IMPORT_VALUES_BOUNDARY_H

#include "Values/Imitations.h"
#include "Values/Object.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunderc::importer {

/// Makes the module and its signature. While it lives, builder() appends to the
/// module's function.
class Boundary {
public:
  explicit Boundary(mlir::Location loc);
  Boundary(const Boundary &) = delete;
  ~Boundary();

  SmallVector<Object, 2> declare(ArrayRef<syntax::Binding> parameters) {
    return unpack(signature.arguments, parameters);
  }
  /// Learns that an argument is a sequence of these items.
  SmallVector<Object, 2> unpack(Tree &argument,
                                ArrayRef<syntax::Binding> items);
  /// Adds one argument, and describes it in `tree`.
  Object argument(const syntax::Binding &binding, Tree &tree);
  /// The tuple of all arguments.
  Tree &arguments() { return signature.arguments; }
  mlir::OwningOpRef<mlir::ModuleOp> finish(const Object &result);

private:
  class RefusingBuilder final : public prims::Builder {
    using Builder::Builder;
    [[noreturn]] void refuse(const std::string &message) override;
  };

  struct Counter final : mlir::OpBuilder::Listener {
    void notifyOperationInserted(mlir::Operation *,
                                 mlir::OpBuilder::InsertPoint) override {
      ++ops;
    }
    int64_t ops = 0;
  };

  Tree result(const Object &object);

  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  Counter counter;
  RefusingBuilder ownBuilder;
  Signature signature;
  SmallVector<mlir::Value> results;
  Imitations ownImitations;

  friend prims::Builder &builder();
  friend void requireUnaliased(mlir::Value tensor);
  friend Imitations &imitations();
};

/// If it is an argument, fails the calls in which another shares its memory.
void requireUnaliased(mlir::Value tensor);
/// The tensor whose memory this one may be a view of.
mlir::Value ownerOf(mlir::Value tensor);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_BOUNDARY_H
