//===- Normalize.cpp - A signature as the runtime needs it ----------------===//

#include "thunderc/Target/Descriptor.h"

#include "llvm/ADT/DenseSet.h"

using namespace thunderc;

/// Establishes what the runtime relies on: a result's slot is not an
/// argument's, a number's slot serves nothing else, and no base is a view. New
/// slots are views, which generated code need not know of.
Signature thunderc::normalize(Signature signature) {
  std::vector<Slot> &slots = signature.slots;
  llvm::DenseSet<unsigned> tensors;
  for (const Slot &slot : slots)
    if (slot.viewOf)
      tensors.insert(*slot.viewOf);
  forEachNode(signature.results, [&](Tree &leaf) {
    if (leaf.kind == Tree::Kind::Tensor)
      tensors.insert(leaf.slot);
  });
  forEachNode(signature.results, [&](Tree &leaf) {
    if (!leaf.hasSlot() ||
        (leaf.slot >= signature.numArgumentSlots &&
         (leaf.kind == Tree::Kind::Tensor || !tensors.contains(leaf.slot))))
      return;
    const Slot &base = slots[leaf.slot];
    slots.push_back({.dtype = base.dtype,
                     .sizes = base.sizes,
                     .strides = base.strides,
                     .viewOf = leaf.slot});
    leaf.slot = slots.size() - 1;
  });
  for (Slot &slot : slots) {
    if (!slot.viewOf || !slots[*slot.viewOf].viewOf)
      continue;
    const Slot &base = slots[*slot.viewOf];
    slot.viewOffset += floorDiv(base.viewOffset * info(base.dtype).bytes,
                                info(slot.dtype).bytes);
    slot.viewOf = base.viewOf;
  }
  return signature;
}
