//===- Image.cpp - C structs as an LLVM constant --------------------------===//

#include "Descriptor/Image.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace thunderc;

static constexpr size_t wordBytes = sizeof(uint64_t);

char *DescriptorImage::allocateBytes(size_t bytes) {
  // Even an empty piece has an address of its own.
  std::vector<uint64_t> words(
      std::max<size_t>(divideCeil(bytes, wordBytes), 1));
  auto *address = reinterpret_cast<char *>(words.data());
  size_t offset = std::exchange(size, size + words.size() * wordBytes);
  pieces[address] = {offset, std::move(words)};
  return address;
}

size_t DescriptorImage::offsetOf(const void *address) const {
  const auto *byte = static_cast<const char *>(address);
  const auto &[start, piece] = *std::prev(pieces.upper_bound(byte));
  return piece.offset + (byte - start);
}

const char *DescriptorImage::intern(StringRef text) {
  const char *&stored = interned[text];
  if (!stored) {
    char *terminated = allocateBytes(text.size() + 1);
    copy(text, terminated);
    stored = terminated;
  }
  return stored;
}

const int64_t *DescriptorImage::intern(ArrayRef<int64_t> numbers) {
  StringRef bytes(reinterpret_cast<const char *>(numbers.data()),
                  numbers.size() * sizeof(int64_t));
  return reinterpret_cast<const int64_t *>(intern(bytes));
}

GlobalVariable *DescriptorImage::emit(Module &module, StringRef name) const {
  // An array of pointers, most of which are just numbers.
  LLVMContext &context = module.getContext();
  PointerType *pointer = PointerType::getUnqual(context);
  ArrayType *type = ArrayType::get(pointer, size / wordBytes);
  auto *global =
      new GlobalVariable(module, type, /*isConstant=*/true,
                         GlobalValue::ExternalLinkage, nullptr, name);
  global->setVisibility(GlobalValue::HiddenVisibility);

  auto number = [&](uint64_t value) {
    return ConstantInt::get(Type::getInt64Ty(context), value);
  };
  std::vector<Constant *> words(size / wordBytes);
  for (const Piece &piece : make_second_range(pieces))
    for (auto [index, word] : enumerate(piece.words))
      words[piece.offset / wordBytes + index] =
          ConstantExpr::getIntToPtr(number(word), pointer);
  for (const auto &[offset, target] : pointers)
    words[offset / wordBytes] =
        std::holds_alternative<size_t>(target)
            ? ConstantExpr::getGetElementPtr(Type::getInt8Ty(context), global,
                                             number(std::get<size_t>(target)))
            : std::get<Constant *>(target);
  global->setInitializer(ConstantArray::get(type, words));
  return global;
}
