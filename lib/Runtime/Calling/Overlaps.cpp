//===- Overlaps.cpp - The caller's tensors that share memory --------------===//
//
// A model's step may write thousands of tensors, so they are sorted by address
// and swept, not compared in pairs.
//
//===----------------------------------------------------------------------===//

#include "Calling/Overlaps.h"

#include <algorithm>

using namespace thunderc;
using namespace thunderc::runtime;

/// Calls `mark` for each binding that overlaps another for which `counts`.
static void sweep(std::span<Binding *> sorted, auto counts, auto mark) {
  uintptr_t end = 0, begin = UINTPTR_MAX;
  for (Binding *binding : sorted) {
    if (binding->begin < end)
      mark(*binding);
    if (counts(*binding))
      end = std::max(end, binding->end);
  }
  for (size_t index = sorted.size(); index-- > 0;) {
    Binding &binding = *sorted[index];
    if (begin < binding.end)
      mark(binding);
    if (counts(binding))
      begin = binding.begin;
  }
}

static constexpr auto always = [](const Binding &) { return true; };

/// The bindings of the first `numSlots` slots, less those whose memory is never
/// touched. The list is stored in `frame.pointers`, which is not needed until
/// later.
static std::span<Binding *> sortByAddress(Frame &frame, size_t numSlots) {
  auto **first = reinterpret_cast<Binding **>(frame.pointers), **last = first;
  for (Binding &binding : std::span(frame.bindings, numSlots))
    if (binding.begin < binding.end &&
        !frame.slots[&binding - frame.bindings].isUnused)
      *last++ = &binding;
  // A heap takes less code than std::sort, and every library carries it.
  auto byBegin = [](Binding *a, Binding *b) { return a->begin < b->begin; };
  std::make_heap(first, last, byBegin);
  std::sort_heap(first, last, byBegin);
  return {first, last};
}

bool runtime::stageSharedArguments(Frame &frame) {
  if (!frame.entry.writesArguments)
    return false;
  std::span sorted = sortByAddress(frame, frame.entry.numArgumentSlots);
  bool any = false;
  sweep(sorted, always, [&](Binding &binding) {
    binding.hasAliases = true;
    if (const Slot &slot = frame.slots[&binding - frame.bindings];
        slot.isUnaliased)
      frame.fail(
          THUNDERC_INVALID_ARGUMENT,
          "%s: the program writes to it and assumes that no other argument "
          "overlaps it, so it may not share memory with another argument",
          slot.label);
  });
  sweep(
      sorted,
      [&](Binding &binding) {
        return frame.slots[&binding - frame.bindings].written;
      },
      [&](Binding &binding) {
        any = binding.isShared = binding.isStaged = true;
      });
  return any;
}

void runtime::stageOverlappingResults(Frame &frame) {
  Binding *firstResult = frame.bindings + frame.entry.numArgumentSlots;
  // With few results, comparing costs less than sorting a model's parameters.
  constexpr size_t fewResults = 16;
  if (frame.results.size() > fewResults)
    return sweep(
        sortByAddress(frame, frame.entry.numSlots), always,
        [&](Binding &binding) { binding.isStaged |= &binding >= firstResult; });
  for (Binding &result : std::span(firstResult, frame.results.size()))
    for (const Binding &other : std::span(frame.bindings, &result))
      result.isStaged |= result.overlaps(other);
}
