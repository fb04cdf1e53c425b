//===- Words.h - Integers, several to a word --------------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_WORDS_H
#define THUNDERC_PRIMS_WORDS_H

#include "thunderc/Prims/Ops.h"

#define GET_OP_CLASSES
#include "thunderc/Prims/Words.h.inc"

#endif // THUNDERC_PRIMS_WORDS_H
