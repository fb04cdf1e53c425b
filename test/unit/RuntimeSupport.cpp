//===- RuntimeSupport.cpp - Tests of what generated code calls ------------===//

#include "TestLibrary.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <dlfcn.h>
#include <doctest/doctest.h>
#include <numeric>
#include <random>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace thunderc;
using namespace thunderc::test;

/// A program whose result says, for each of 10 tasks, which task its range
/// began with.
static std::unique_ptr<Library> sharesOfTenTasks() {
  return std::make_unique<Library>(
      R"(
    define internal void @kernel(ptr %buffers, i64 %begin, i64 %end) {
    entry:
      %result = load ptr, ptr %buffers
      %mark = sitofp i64 %begin to float
      br label %loop
    loop:
      %i = phi i64 [%begin, %entry], [%next, %loop]
      %place = getelementptr float, ptr %result, i64 %i
      store float %mark, ptr %place
      %next = add i64 %i, 1
      %more = icmp slt i64 %next, %end
      br i1 %more, label %loop, label %done
    done:
      ret void
    })" + function("program", 0,
                   "call void @thunderc_rt_parallel(ptr %call, ptr @kernel, "
                   "ptr %slots, i64 10)"),
      flatSignature({{.sizes = {10}, .strides = {1}}}, 0));
}

static std::vector<float> shares(Library &library, int threads) {
  library.context.threads = threads;
  return library.call({}) == THUNDERC_OK ? elementsOf(library.results[0])
                                         : std::vector<float>();
}

TEST_CASE("each thread's share of the tasks starts with its largest piece") {
  auto library = sharesOfTenTasks();
  CHECK(shares(*library, 1) == std::vector<float>(10, 0));
  CHECK(shares(*library, 2) ==
        std::vector<float>{0, 0, 0, 0, 4, 5, 5, 5, 5, 9});
  CHECK(shares(*library, 12) ==
        std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  library.reset();
  CHECK(dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr);
}

TEST_CASE("a kernel sees all that the one before it wrote, on any threads") {
  // Each kernel reverses the numbers, and adds one to them.
  constexpr int kernels = 100, tasks = 37;
  std::string body = R"(
    %there = alloca [2 x ptr]
    %back = alloca [2 x ptr]
    %thereTo = getelementptr ptr, ptr %there, i64 1
    %backTo = getelementptr ptr, ptr %back, i64 1
    store ptr %s0, ptr %there
    store ptr %s1, ptr %thereTo
    store ptr %s1, ptr %back
    store ptr %s0, ptr %backTo
  )";
  for (int kernel = 0; kernel < kernels; ++kernel)
    body +=
        std::string(
            "call void @thunderc_rt_parallel(ptr %call, ptr @kernel, ptr ") +
        (kernel % 2 ? "%back" : "%there") + ", i64 37)\n";
  Slot vector = {.sizes = {tasks}, .strides = {1}};
  Library library(R"(
    define internal void @kernel(ptr %buffers, i64 %begin, i64 %end) {
    entry:
      %from = load ptr, ptr %buffers
      %second = getelementptr ptr, ptr %buffers, i64 1
      %to = load ptr, ptr %second
      br label %loop
    loop:
      %i = phi i64 [%begin, %entry], [%next, %loop]
      %mirrored = sub i64 36, %i
      %source = getelementptr float, ptr %from, i64 %mirrored
      %target = getelementptr float, ptr %to, i64 %i
      %old = load float, ptr %source
      %new = fadd float %old, 1.0
      store float %new, ptr %target
      %next = add i64 %i, 1
      %more = icmp slt i64 %next, %end
      br i1 %more, label %loop, label %done
    done:
      ret void
    })" + function("program", 2, body),
                  flatSignature({vector, vector}, 1));
  for (int threads : {2, 3, 7, 40})
    for (int call = 0; call < 10; ++call) {
      std::vector<float> numbers(tasks);
      library.context.threads = threads;
      REQUIRE(library.call({Tensor(numbers.data(), {tasks})}) == THUNDERC_OK);
      CHECK(numbers == std::vector<float>(tasks, kernels));
    }
}

TEST_CASE("a forked child keeps all work on its one thread") {
  auto library = sharesOfTenTasks();
  REQUIRE(shares(*library, 2).back() == 9);
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    // The second library does not see the fork happen.
    _exit(shares(*library, 2).back() != 0 ||
          shares(*sharesOfTenTasks(), 2).back() != 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("calls from many threads do not share a workspace") {
  constexpr int64_t size = 4096;
  Slot vector = {.sizes = {size}, .strides = {1}};
  Program signature = flatSignature({vector, vector}, 1);
  signature.code.workspaceBytes = size * 4;
  Library library(
      function("program", 2,
               "call void @add(ptr %workspace, ptr %s0, ptr %s0, i64 4096)\n"
               "call void @add(ptr %s1, ptr %workspace, ptr %s0, i64 4096)"),
      signature);
  std::atomic<int> wrong = 0;
  auto work = [&](float value) {
    std::vector<float> in(size, value), out(size), expected(size, 3 * value);
    Tensor from(in.data(), {size}), to(out.data(), {size});
    thunderc_value argument = from, result = to;
    for (int call = 0; call < 2000; ++call)
      wrong +=
          library.api->call(&argument, 1, &result, 1, nullptr) != THUNDERC_OK ||
          out != expected;
  };
  {
    std::jthread a(work, 1), b(work, 2), c(work, 3);
  }
  CHECK(wrong == 0);
}

/// Runs `body` from `in` to `out`, which it sees as `%s0` and `%s1`.
template <typename In, typename Out>
static void transform(StringRef body, std::vector<In> &in,
                      std::vector<Out> &out) {
  // Floats only by their size.
  int64_t inWords = in.size() * sizeof(In) / 4,
          outWords = out.size() * sizeof(Out) / 4;
  Library library(function("program", 2, body),
                  flatSignature({{.sizes = {inWords}, .strides = {1}},
                                 {.sizes = {outWords}, .strides = {1}}},
                                1));
  Tensor result(out.data(), {outWords});
  library.results[0] = result;
  REQUIRE(library.call({Tensor(in.data(), {inWords})}) == THUNDERC_OK);
}

TEST_CASE("argsort is stable") {
  constexpr int64_t length = 200;
  std::mt19937 random(1);
  std::vector<int64_t> keys(3 * length);
  for (int64_t &key : keys)
    key = static_cast<int64_t>(random() % 40) - 20;
  for (int64_t count : {1, 3, 50, 200}) {
    std::vector<int64_t> indices(keys.size(), -1), expected(length);
    transform(
        llvm::formatv("call void @thunderc_rt_argsort64(ptr %s0, ptr %s1, "
                      "i64 200, i64 {0}, i64 1, i64 2)",
                      count)
            .str(),
        keys, indices);
    std::iota(expected.begin(), expected.end(), 0);
    llvm::sort(expected, [&](int64_t a, int64_t b) {
      return std::pair(keys[length + a], a) < std::pair(keys[length + b], b);
    });
    CHECK(
        std::equal(expected.data(), expected.data() + count, &indices[length]));
    CHECK((indices[length - 1] == -1 && indices[2 * length] == -1));
  }
}

/// Checks a conversion between floating-point types against LLVM's own.
template <typename Out, typename In>
static void checkConversion(StringRef from, StringRef to, std::vector<In> in) {
  auto semantics = [](StringRef type) {
    return llvm::StringSwitch<const llvm::fltSemantics *>(type)
        .Case("half", &llvm::APFloat::IEEEhalf())
        .Case("bfloat", &llvm::APFloat::BFloat())
        .Case("float", &llvm::APFloat::IEEEsingle())
        .Default(&llvm::APFloat::IEEEdouble());
  };
  std::vector<Out> out(in.size());
  transform(llvm::formatv(R"(br label %loop
      loop:
        %i = phi i64 [0, %0], [%next, %loop]
        %from = getelementptr {0}, ptr %s0, i64 %i
        %to = getelementptr {1}, ptr %s1, i64 %i
        %x = load {0}, ptr %from
        %y = {2} {0} %x to {1}
        store {1} %y, ptr %to
        %next = add i64 %i, 1
        %more = icmp slt i64 %next, {3}
        br i1 %more, label %loop, label %done
      done:)",
                          from, to,
                          sizeof(In) > sizeof(Out) ? "fptrunc" : "fpext",
                          in.size())
                .str(),
            in, out);
  int wrong = 0;
  for (auto [before, after] : llvm::zip(in, out)) {
    llvm::APFloat want(*semantics(from), llvm::APInt(8 * sizeof(In), before));
    llvm::APFloat got(*semantics(to), llvm::APInt(8 * sizeof(Out), after));
    bool inexact = false;
    want.convert(*semantics(to), llvm::APFloat::rmNearestTiesToEven, &inexact);
    wrong += want.isNaN() ? !got.isNaN() : !got.bitwiseIsEqual(want);
  }
  CHECK_MESSAGE(wrong == 0, from.str(), " to ", to.str());
}

TEST_CASE("16-bit floats convert without instructions for it") {
  std::vector<uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  checkConversion<uint32_t>("half", "float", halves);
  checkConversion<uint64_t>("half", "double", halves);

  // Every tie of bfloat, many of half, and their neighbours.
  std::vector<uint32_t> floats;
  std::vector<uint64_t> doubles;
  for (uint32_t high = 0; high < 1 << 20; ++high) {
    if (high % 8 && high % 61)
      continue;
    for (int step : {-1, 0, 1, 2}) {
      floats.push_back((high << 12) + step);
      doubles.push_back(
          std::bit_cast<uint64_t>(double(std::bit_cast<float>(high << 12))) +
          step);
    }
  }
  for (StringRef narrow : {"half", "bfloat"}) {
    checkConversion<uint16_t>("float", narrow, floats);
    checkConversion<uint16_t>("double", narrow, doubles);
  }
}
