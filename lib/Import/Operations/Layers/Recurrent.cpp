//===- Recurrent.cpp - Recurrent layers -----------------------------------===//

#include "Operations/Layers/Layers.h"
#include "Values/Loops.h"

namespace thunderc::importer {

namespace {

struct Cell {
  /// How many blocks of rows the weights have, and how many tensors the state.
  int64_t gates, states;
  /// The next state, from the gates' shares of the input and of the last state.
  /// The first tensor of the state is the output.
  Tensors (*step)(ArrayRef<Tensor> input, ArrayRef<Tensor> hidden,
                  ArrayRef<Tensor> state);
};

struct Weights {
  Tensor input, hidden;
  MaybeTensor inputBias, hiddenBias, projection;
};

} // namespace

using Gates = ArrayRef<Tensor>;

constexpr Cell tanhCell{
    1, 1, [](Gates x, Gates h, Gates) { return Tensors{tanh(x[0] + h[0])}; }};
constexpr Cell reluCell{1, 1, [](Gates x, Gates h, Gates) {
                          return Tensors{maximum(x[0] + h[0], 0)};
                        }};
constexpr Cell gruCell{
    3, 1, [](Gates x, Gates h, Gates state) {
      Tensor fresh = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
      return Tensors{(state[0] - fresh) * sigmoid(x[1] + h[1]) + fresh};
    }};
constexpr Cell lstmCell{
    4, 2, [](Gates x, Gates h, Gates state) {
      Tensor memory = sigmoid(x[1] + h[1]) * state[1] +
                      sigmoid(x[0] + h[0]) * tanh(x[2] + h[2]);
      return Tensors{sigmoid(x[3] + h[3]) * tanh(memory), memory};
    }};

static Tensor linear(const Tensor &x, const Tensor &weight,
                     const MaybeTensor &bias = {}) {
  return call("aten.linear", {x, weight, bias}).as<Tensor>();
}

/// `projected` is the input after its own weight and bias.
static Tensors advance(const Cell &cell, const Tensor &projected,
                       const Tensors &state, const Weights &weights) {
  require(std::ssize(state) == cell.states,
          "expected {0} hidden states, but got {1}", cell.states, state.size());
  requireRank("the input", projected, 2, 2);
  Expr batch = projected.size(0),
       width = floorDiv(projected.size(1), cell.gates);
  requireShape("the hidden state", state.back(), {batch, width});
  auto split = [&](const Tensor &all) {
    requireShape("the gates", all, {batch, width * cell.gates});
    return llvm::map_to_vector(dimRange(0, cell.gates), [&](int64_t gate) {
      return widenFloats(all).slice(1, gate * width, (gate + 1) * width);
    });
  };
  Tensors next = cell.step(
      split(projected),
      split(linear(state[0], weights.hidden, weights.hiddenBias)), state);
  for (Tensor &part : next)
    part = part.to(projected.dtype());
  if (weights.projection)
    next[0] = linear(next[0], *weights.projection);
  return next;
}

static Tensor stack(ArrayRef<Tensor> pieces) {
  return contiguousCopy(
      cat(llvm::map_to_vector(pieces,
                              [](const Tensor &x) { return x.unsqueeze(0); }),
          0));
}

/// Gives the outputs of all steps, and leaves the last state in `state`.
static Tensor sweep(const Cell &cell, const Tensor &x, Tensors &state,
                    const Weights &weights, bool backwards) {
  constexpr int64_t maxUnrolledSteps = 64;
  Expr steps = x.size(0);
  require(demandLess(0, steps), "expected a sequence of at least one step");
  Tensor projected = linear(x, weights.input, weights.inputBias);
  int64_t length = steps.asConstant().value_or(maxUnrolledSteps + 1);
  if (length > maxUnrolledSteps) {
    // The outputs are the last carry.
    state.push_back(
        full({steps, x.size(1), state[0].size(1)}, 0, projected.dtype()));
    state =
        repeat(steps, state, [&](const Tensor &step, ArrayRef<Tensor> last) {
          Tensor time = backwards ? steps - 1 - step : step;
          Tensors next = advance(cell, rowOf(projected, time),
                                 Tensors(last.drop_back()), weights);
          next.push_back(withRow(last.back(), time, next[0]));
          return next;
        });
    return state.pop_back_val();
  }
  Tensors outputs(length);
  for (int64_t step = 0; step < length; ++step) {
    int64_t time = backwards ? length - 1 - step : step;
    state = advance(cell, projected.select(0, time), state, weights);
    outputs[time] = state[0];
  }
  return stack(outputs);
}

/// The outputs, and then each part of the last state of all layers.
static Tensors runLayers(const Cell &cell, Tensor x, const Tensors &initial,
                         ArrayRef<Tensor> parameters, bool hasBiases,
                         int64_t layers, int64_t directions, double dropout) {
  requireRank("the input", x, 3, 3);
  bool projects =
      initial.size() == 2 && initial[0].size(-1) != initial[1].size(-1);
  int64_t each = 2 + 2 * hasBiases + projects;
  require(
      layers > 0 && std::ssize(parameters) == each * directions * layers,
      "expected {0} parameters for each direction of {1} layers, but got {2}",
      each, layers, parameters.size());
  for (const Tensor &part : initial)
    require(part.rank() == 3 && part.size(0) == layers * directions,
            "expected a state for each of {0} layers and directions, but got "
            "shape {1}",
            layers * directions, part.shape());
  SmallVector<Tensors, 2> finals(initial.size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    if (layer > 0 && dropout != 0)
      x = call("aten.dropout", {x, dropout, true}).as<Tensor>();
    Tensors outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      int64_t which = layer * directions + direction;
      ArrayRef<Tensor> own = parameters.slice(which * each, each);
      auto optional = [&](bool present, int64_t k) {
        return present ? MaybeTensor(own[k]) : std::nullopt;
      };
      Tensors state = llvm::map_to_vector<2>(
          initial, [&](const Tensor &part) { return part.select(0, which); });
      outputs.push_back(
          sweep(cell, x, state,
                {own[0], own[1], optional(hasBiases, 2), optional(hasBiases, 3),
                 optional(projects, each - 1)},
                direction == 1));
      for (auto [all, part] : llvm::zip_equal(finals, state))
        all.push_back(part);
    }
    x = contiguousCopy(cat(outputs, 2));
  }
  Tensors results{x};
  llvm::append_range(results, llvm::map_range(finals, stack));
  return results;
}

static void addCell(Table &table, StringRef name, const Cell &cell) {
  StringRef state = cell.states == 1 ? "Tensor hx" : "Tensor[] hx";
  auto parts = [](const Object &hx) {
    return hx.sequence() ? hx.as<Tensors>() : Tensors{hx.as<Tensor>()};
  };
  table.add(table.keep(name + "_cell(Tensor input, " + state +
                       ", Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? "
                       "b_hh=None)"),
            [=](Tensor x, Object hx, Tensor input, Tensor hidden,
                MaybeTensor inputBias, MaybeTensor hiddenBias) {
              Tensors next =
                  advance(cell, linear(x, input, inputBias), parts(hx),
                          {input, hidden, inputBias, hiddenBias, {}});
              return cell.states == 1 ? Object(next[0]) : Object(next);
            });
  table.laidOut(
      table.keep(name + ".input(Tensor input, " + state +
                 ", Tensor[] params, bool has_biases, int num_layers, float "
                 "dropout, bool train, bool bidirectional, bool batch_first)"),
      [=](Tensor x, Object hx, Tensors parameters, bool hasBiases,
          int64_t layers, double dropout, bool training, bool bidirectional,
          bool batchFirst) {
        Tensors results = runLayers(cell, x.transpose(0, batchFirst), parts(hx),
                                    parameters, hasBiases, layers,
                                    1 + bidirectional, training ? dropout : 0);
        results[0] = results[0].transpose(0, batchFirst);
        return results;
      });
}

void addRecurrent(Table &table) {
  addCell(table, "aten.rnn_tanh", tanhCell);
  addCell(table, "aten.rnn_relu", reluCell);
  addCell(table, "aten.gru", gruCell);
  addCell(table, "aten.lstm", lstmCell);
}

} // namespace thunderc::importer
