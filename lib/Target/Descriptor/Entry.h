//===- Entry.h - Describing an entry to the runtime -------------*- C++ -*-===//

#ifndef THUNDERC_TARGET_DESCRIPTOR_ENTRY_H
#define THUNDERC_TARGET_DESCRIPTOR_ENTRY_H

#include "Descriptor/Image.h"
#include "thunderc/Runtime/Library.h"
#include "thunderc/Target/Descriptor.h"

namespace thunderc {

/// Fills in all but the functions, and what the signature says of the machine.
/// The signature's `device` has to be set. `state` is the initializer's
/// results.
void describeEntry(DescriptorImage &image, runtime::Entry &entry,
                   const EntryInfo &info, ArrayRef<Tree> state);

} // namespace thunderc

#endif // THUNDERC_TARGET_DESCRIPTOR_ENTRY_H
