//===- Scope.h - What a trace's run knows of the symbols --------*- C++ -*-===//
//
// A demand that narrows a symbol's range, or shows it to be a function of
// others, holds for the whole program. So the trace is run again from the start
// with that knowledge, and equal sizes then have equal forms everywhere.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_VALUES_SIZES_SCOPE_H
#define THUNDERC_IMPORT_VALUES_SIZES_SCOPE_H

#include "Values/Object.h"
#include "Values/Sizes/Sizes.h"
#include "thunderc/Import/Import.h"
#include "thunderc/Prims/Sizes.h"

namespace thunderc::importer {

class SizeScope {
public:
  using Module = mlir::OwningOpRef<mlir::ModuleOp>;

  /// Calls `build` until it has learnt all, and adds the table to its module.
  static Module run(const ImportOptions &options, const syntax::Graph &graph,
                    function_ref<Module()> build);
  static SizeScope &current();

  /// A parameter's type, with expressions in place of their text.
  syntax::Type resolve(const syntax::Binding &parameter);
  /// A size in a type, if the parameters' symbols are all that it names.
  std::optional<Expr> resolve(const std::string &text, llvm::SMLoc loc);
  /// The Python number for the argument in `slot`, whose type is resolved.
  Tensor declareNumber(const syntax::Binding &parameter,
                       const syntax::Type &type, const Tensor &argument,
                       unsigned slot);
  /// Runs one of the trace's calls, again if its operands need other forms.
  Object call(StringRef operation, Arguments arguments,
              function_ref<Object(const Arguments &)> body);
  StringRef runningOperation() const { return operation; }

  /// The symbol of that name, or what it has turned out to be.
  Expr symbol(StringRef name, Range range);
  /// Whether what is demanded of this here is demanded of every call, and can
  /// be checked before it starts.
  bool isOfEveryCall(const Expr &expr) const;
  /// Starts the trace again, now or when this run ends.
  void narrow(const Atom &symbol, Range range);
  /// Starts it again, unless the value cannot be shown to keep the symbol's
  /// range.
  void replace(const Atom &symbol, const Expr &value);
  /// Has the library check that `margin >= 0`, which `relation` spells.
  void check(const Expr &margin, const llvm::Twine &relation);
  /// Has the current call run again with one form for the two, if it has not.
  void unify(const Expr &a, const Expr &b);

  /// `select` and `narrow` at an index from data begin as gathers, so that a
  /// GPU need not wait for the index. If a write would show that they are
  /// copies, this starts the trace again, once, with real views at symbolic
  /// offsets.
  void makeWindowsViews();
  bool windowsAreViews = false;

  /// A new symbol, which the caller has to bind.
  Expr addDataSymbol(Range range);

  const ImportOptions *options = nullptr;

  /// What one run of the trace has made.
  struct Attempt {
    SizeTable table;
    /// Each size and int of the arguments, and where the trace gives it.
    Exprs given;
    SmallVector<llvm::SMLoc> places;
    /// The Python numbers that are not computed from others.
    llvm::DenseSet<mlir::Value> numbers;
    /// The name and the slot of those that are int arguments.
    llvm::DenseMap<mlir::Value, std::pair<std::string, unsigned>> arguments;
    llvm::DenseMap<mlir::Value, Expr> sizes;
    llvm::DenseMap<mlir::Value, Range> asserted;
    std::map<unsigned, Expr> sizeOfSlot;
    /// Traces assert that these are not negative, though eager does not need
    /// it.
    Exprs unfounded;
    unsigned dataSymbols = 0;
    /// Tells apart the operations that must never be merged.
    int64_t serial = 0;
    /// Whether a range has narrowed since it began.
    bool isStale = false;
  } attempt;

private:
  struct Known {
    std::string name;
    Range range;
    std::string reason;
    std::optional<Expr> replacement;
    bool isUsed = false;
    std::string printedName;
  };
  struct Restart {};
  struct Retry {
    Expr a, b;
  };

  unsigned idOf(StringRef name);
  Expr valueOf(unsigned id);
  Expr evaluate(const syntax::Node &node, Range range);
  Expr parse(const std::string &text, llvm::SMLoc loc, Range range);
  void obeyRange(StringRef text, const Expr &size, llvm::SMLoc loc);
  void finish(mlir::ModuleOp module);
  std::string withNames(std::string message) const;

  ArrayRef<syntax::Dimension> dimensions;
  std::map<unsigned, Known> known;
  llvm::StringMap<unsigned> ids;
  unsigned restarts = 0;
  /// The call that is running, and the pairs that it has been run again for.
  StringRef operation;
  SmallVector<std::pair<Expr, Expr>, 0> unified;
  /// How many there were when the running call began.
  unsigned olderDataSymbols = 0;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_SIZES_SCOPE_H
