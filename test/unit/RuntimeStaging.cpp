//===- RuntimeStaging.cpp - Tests of layouts, aliases and ownership -------===//

#include "TestLibrary.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstdlib>
#include <doctest/doctest.h>
#include <malloc.h>
#include <numeric>

using namespace thunderc;
using namespace thunderc::test;
using Elements = std::vector<float>;

static const Slot matrix = {.sizes = {2, 3}, .strides = {3, 1}};
static const Slot vector = {.sizes = {4}, .strides = {1}};
static const Slot writtenVector = {
    .sizes = {4}, .strides = {1}, .written = true};

static Elements counting(size_t count) {
  Elements floats(count);
  std::iota(floats.begin(), floats.end(), 0);
  return floats;
}

/// Adds two slots of `count` floats into a third.
static std::string add(int to, int a, int b, int count) {
  return llvm::formatv(
      "call void @add(ptr %s{0}, ptr %s{1}, ptr %s{2}, i64 {3})\n", to, a, b,
      count);
}

static Slot viewOf(unsigned base, Exprs sizes, Exprs strides, int64_t offset) {
  return {.sizes = std::move(sizes),
          .strides = std::move(strides),
          .viewOf = base,
          .viewOffset = offset};
}

TEST_CASE("arguments and results may have any strides") {
  Library library(function("program", 2, add(1, 0, 0, 6)),
                  flatSignature({matrix, matrix}, 1));
  Elements in = counting(12), out(12);
  auto doubled = [&](const Tensor &argument) {
    REQUIRE(library.call({argument}) == THUNDERC_OK);
    return elementsOf(library.results[0]);
  };
  CHECK(doubled({in.data(), {2, 3}}) == Elements{0, 2, 4, 6, 8, 10});
  CHECK(doubled({in.data(), {2, 3}, {1, 2}}) == Elements{0, 4, 8, 2, 6, 10});
  CHECK(doubled({in.data(), {2, 3}, {0, 4}}) == Elements{0, 8, 16, 0, 8, 16});
  CHECK(doubled({&in[11], {2, 3}, {-6, -1}}) == Elements{22, 20, 18, 10, 8, 6});

  library.api->release(library.results.data(), 1);
  Tensor gapped(out.data(), {2, 3}, {2, 4});
  library.results[0] = gapped;
  doubled({in.data(), {2, 3}});
  CHECK(out == Elements{0, 0, 6, 0, 2, 0, 8, 0, 4, 0, 10, 0});
}

TEST_CASE("code never sees a misaligned tensor") {
  Program aligned = flatSignature({vector, vector}, 1);
  aligned.code.alignments = {16, 16};
  Library library(function("program", 2,
                           "%x = load <4 x float>, ptr %s0, align 16\n"
                           "store <4 x float> %x, ptr %s1, align 16"),
                  aligned);
  alignas(16) char in[32] = {}, out[32] = {};
  memcpy(in + 1, counting(4).data(), 16);
  Tensor result(out + 4, {4});
  library.results[0] = result;
  REQUIRE(library.call({Tensor(in + 1, {4})}) == THUNDERC_OK);
  CHECK(elementsOf(result) == counting(4));
}

TEST_CASE(
    "a layout whose elements coincide takes only tensors that it can hold") {
  Library library(function("program", 2, add(1, 0, 0, 3)),
                  flatSignature({{.sizes = {2, 3}, .strides = {0, 1}},
                                 {.sizes = {2, 3}, .strides = {0, 1}}},
                                1));
  Elements data = {1, 2, 3, 1, 2, 3};
  REQUIRE(library.call({Tensor(data.data(), {2, 3})}) == THUNDERC_OK);
  CHECK(elementsOf(library.results[0]) == Elements{2, 4, 6, 2, 4, 6});
  data[4] = 0;
  CHECK(library.failure({Tensor(data.data(), {2, 3})}) ==
        "a: strides are [3, 1], but the program was compiled for strides [0, "
        "1], with which elements share memory");
}

TEST_CASE("a result may overlap an argument") {
  Library library(function("program", 2, add(1, 0, 0, 4)),
                  flatSignature({vector, vector}, 1));
  Elements data = {1, 2, 3, 4, 5};
  Tensor shifted(&data[1], {4});
  library.results[0] = shifted;
  REQUIRE(library.call({Tensor(data.data(), {4})}) == THUNDERC_OK);
  CHECK(data == Elements{1, 2, 4, 6, 8});
}

TEST_CASE(
    "writes reach the caller, and do not change what is still to be read") {
  Library library(function("program", 2, add(0, 0, 1, 4)),
                  flatSignature({writtenVector, vector}, 2));
  Elements data = counting(8), ones(4, 1);
  REQUIRE(library.call({Tensor(data.data(), {4}, {2}),
                        Tensor(ones.data(), {4})}) == THUNDERC_OK);
  CHECK(data == Elements{1, 1, 3, 3, 5, 5, 7, 7});
  data = counting(5);
  REQUIRE(library.call({Tensor(&data[1], {4}), Tensor(data.data(), {4})}) ==
          THUNDERC_OK);
  CHECK(data == Elements{0, 1, 3, 5, 7});
}

TEST_CASE("arguments that share memory see each other's writes") {
  // a += a; return b + b
  Library library(
      function("program", 3, add(2, 1, 1, 4) + add(0, 0, 0, 4)) +
          function("program_aliased", 3,
                   add(0, 0, 0, 4) +
                       "call void @thunderc_rt_sync(ptr %call, i64 0)\n" +
                       add(2, 1, 1, 4)),
      flatSignature({writtenVector, vector, vector}, 2));
  Elements data = counting(8);
  REQUIRE(library.call({Tensor(data.data(), {4}, {2}),
                        Tensor(&data[1], {4})}) == THUNDERC_OK);
  CHECK(data == Elements{0, 1, 4, 3, 8, 5, 12, 7});
  CHECK(elementsOf(library.results[0]) == Elements{2, 8, 6, 16});
  data = counting(8);
  REQUIRE(library.call({Tensor(data.data(), {4}), Tensor(&data[2], {4})}) ==
          THUNDERC_OK);
  CHECK(elementsOf(library.results[0]) == Elements{8, 12, 8, 10});
}

TEST_CASE("a view is an alias where strides can say so, and a copy elsewhere") {
  Program signature =
      flatSignature({matrix, viewOf(0, {2, 2}, {1, 3}, 1),
                     viewOf(0, {6}, {1}, 0), viewOf(2, {2}, {1}, 4)},
                    1);
  signature.results.items.push_back(signature.arguments.items[0]);
  Library library(function("program", 0, ""), signature);
  const std::vector<thunderc_value> &results = library.results;
  auto isView = [&](size_t index) {
    return (results[index].flags & THUNDERC_VIEW) != 0;
  };
  Elements data = counting(6);

  Tensor plain(data.data(), {2, 3}), permuted(data.data(), {2, 3}, {1, 2});
  thunderc_value argument = plain;
  REQUIRE(library.call(argument) == THUNDERC_OK);
  CHECK((isView(0) && isView(1) && isView(2) && isView(3)));
  CHECK(results[2].base == &argument);
  CHECK(elementsOf(results[0]) == Elements{1, 4, 2, 5});
  CHECK(elementsOf(results[2]) == Elements{4, 5});

  REQUIRE(library.call({permuted}) == THUNDERC_OK);
  CHECK(data == counting(6));
  CHECK((isView(0) && !isView(1) && isView(2) && isView(3)));
  CHECK(elementsOf(results[0]) == Elements{2, 3, 4, 5});
  CHECK(elementsOf(results[1]) == Elements{0, 2, 4, 1, 3, 5});
  CHECK(elementsOf(results[2]) == Elements{3, 5});
  CHECK(elementsOf(results[3]) == elementsOf(permuted));
}

TEST_CASE("a view of a result, given memory of its own, is copied there") {
  Library library(
      function("program", 2, add(1, 0, 0, 4)),
      flatSignature(
          {vector, vector, viewOf(1, {2}, {2}, 1), viewOf(0, {2}, {2}, 0)}, 1));
  Elements data = counting(4);
  Tensor overlapping(&data[2], {2});
  library.results[2] = overlapping;
  REQUIRE(library.call({Tensor(data.data(), {4})}) == THUNDERC_OK);
  CHECK(library.results[1].base == library.results.data());
  CHECK(elementsOf(library.results[1]) == Elements{2, 6});
  CHECK(data == Elements{0, 1, 0, 2});
}

TEST_CASE("a tensor with no elements needs no data") {
  Slot empty = {.sizes = {3, 0}, .strides = {1, 1}, .written = true};
  Library library(function("program", 0, ""),
                  flatSignature({empty, empty, viewOf(0, {0}, {1}, 2)}, 1));
  REQUIRE(library.call({Tensor(nullptr, {3, 0}, {7, 9})}) == THUNDERC_OK);
  CHECK(library.results[0].as.tensor.shape[0] == 3);
  CHECK(library.results[1].as.tensor.data == nullptr);
}

static thread_local int allocations = 0;

/// Takes the place of glibc's, which is all that the runtime allocates with.
extern "C" int posix_memalign(void **memory, size_t alignment,
                              size_t bytes) noexcept {
  ++allocations;
  *memory = memalign(alignment, bytes);
  return *memory ? 0 : ENOMEM;
}

TEST_CASE("a warm call allocates nothing") {
  // Staged arguments, a workspace, and more slots than fit on the stack.
  Program signature = flatSignature(std::vector(41, matrix), 40);
  signature.code.workspaceBytes = 1 << 16;
  Library library(function("program", 41, add(40, 0, 39, 6)), signature);
  Elements data = counting(6);
  Tensor permuted(data.data(), {2, 3}, {1, 2});
  std::vector<thunderc_value> arguments(40, permuted);
  allocations = 0;
  REQUIRE(library.call(arguments) == THUNDERC_OK);
  CHECK(std::exchange(allocations, 0) == 4);
  for (int call = 0; call < 3; ++call)
    REQUIRE(library.call(arguments) == THUNDERC_OK);
  CHECK(allocations == 0);
  CHECK(elementsOf(library.results[0]) == Elements{0, 4, 8, 2, 6, 10});
}
