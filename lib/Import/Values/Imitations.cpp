//===- Imitations.cpp - Eager's views that are copies here ----------------===//

#include "Values/Imitations.h"

#include "Values/Boundary.h"
#include "Values/Sizes/Scope.h"

namespace thunderc::importer {

static std::optional<Imitation> imitationOf(mlir::Value tensor) {
  auto &known = imitations().byOwner;
  auto found = known.empty() ? known.end() : known.find(ownerOf(tensor));
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

/// A view of which another view is taken remains a view.
static void record(mlir::Value tensor, const Imitation &imitation) {
  if (!isImitatedView(tensor))
    imitations().byOwner[ownerOf(tensor)] = imitation;
}

Tensor imitatedView(const Tensor &copy, const Tensor &base) {
  std::string operation = SizeScope::current().runningOperation().str();
  record(base, {operation, /*isView=*/false});
  record(copy, {operation, /*isView=*/true});
  imitations().ofArgument |= isa<mlir::BlockArgument>(ownerOf(base));
  return copy;
}

bool isImitatedView(mlir::Value tensor) {
  return imitationOf(tensor).value_or(Imitation()).isView;
}

void inheritImitation(mlir::Value from, mlir::Value to) {
  if (std::optional<Imitation> imitation = imitationOf(from))
    record(to, *imitation);
}

/// First tries again with real views for `select` and `narrow`.
[[noreturn]] static void refuseImitation(const char *format,
                                         const Imitation &imitation) {
  SizeScope::current().makeWindowsViews();
  refuse(format, imitation.operation);
}

void requireEagersLayout(const Tensor &x) {
  if (auto imitation = imitationOf(x); imitation && imitation->isView)
    refuseImitation("cannot use the layout of the result of {0}, which is a "
                    "view in eager but a copy here; use a clone() of it",
                    *imitation);
}

void requireWritable(const Tensor &target) {
  require(!target.isNumber(), "cannot write to {0}", target.describe());
  if (std::optional<Imitation> imitation = imitationOf(target))
    refuseImitation(
        imitation->isView
            ? "cannot write through the result of {0}, which is a view in "
              "eager but a copy here; write to a clone() of it"
            : "cannot write to a tensor after {0} has viewed it, since that "
              "view is a copy here; take the view after the write, or of a "
              "clone()",
        *imitation);
  // A caller could pass the base's memory as this argument too.
  if (imitations().ofArgument)
    requireUnaliased(ownerOf(target));
}

} // namespace thunderc::importer
