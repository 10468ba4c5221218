// A flatbuffer's offsets point only forwards. So the changed tables go in front of the original
// file, where they can point into it however large it is.
#include "loader/tflite/patch.h"

#include <algorithm>
#include <map>

#include "loader/tflite/fields.h"

namespace assay::tflite {
namespace {

/// The width in bytes of each field of a table, or "o" for an offset.
struct Layouts {
  std::string_view model = "4ooooooooo";
  std::string_view subgraph;
  std::string_view tensor;
  std::string_view node = "4oo1oo1oo881o4";
};
constexpr Layouts kTfliteLayouts{.subgraph = "ooooo4", .tensor = "o14oo1oo1o4"};
constexpr Layouts kCircleLayouts{.subgraph = "ooooo1", .tensor = "o14oo1oo1o1"};

/// What goes in front of the file. Each part is written for a `slot`: an offset that points to it.
class Prefix {
 public:
  static constexpr size_t kRootSlot = 0;

  explicit Prefix(std::string_view file) : file_(file), bytes_(file.substr(0, 8)) {}

  /// A copy of a table. `fresh` fields are left to the caller, and `dropped` ones are left out.
  /// Gives the slot of each field.
  std::vector<size_t> copy(size_t slot, const Table& table, std::string_view layout,
                           const std::vector<int>& fresh, const std::vector<int>& dropped = {}) {
    constexpr size_t kSlotSize = 8;
    const size_t vtable = reserve(4 + 2 * layout.size(), 2);
    const size_t start = reserve(kSlotSize * (1 + layout.size()), kSlotSize);
    put<uint16_t>(vtable, 4 + 2 * layout.size());
    put<uint16_t>(vtable + 2, bytes_.size() - start);
    put<uint32_t>(start, start - vtable);
    put<uint32_t>(slot, start - slot);
    std::vector<size_t> slots;
    for (int field = 0; field < std::ssize(layout); ++field) {
      const size_t at = slots.emplace_back(start + kSlotSize * (1 + field));
      const bool is_offset = layout[field] == 'o';
      const std::string_view old = table.slot(field, is_offset ? 4 : layout[field] - '0');
      if (std::ranges::count(fresh, field) == 0) {
        if (old.empty() || std::ranges::count(dropped, field) > 0) continue;
        bytes_.replace(at, old.size(), old);
        if (is_offset) link(at, table.target(field));
      }
      put<uint16_t>(vtable + 4 + 2 * field, at - start);
    }
    return slots;
  }

  /// Gives the slot of the first element.
  size_t vector(size_t slot, size_t count, size_t width = 4) {
    const size_t start = reserve(4 + count * width + 1, 4);  // a string ends with a zero
    put<uint32_t>(start, count);
    put<uint32_t>(slot, start - slot);
    return start + 4;
  }
  void integers(size_t slot, const std::vector<int>& values) {
    const size_t first = vector(slot, values.size());
    for (size_t i = 0; i < values.size(); ++i) put<uint32_t>(first + 4 * i, values[i]);
  }
  void text(size_t slot, const std::string& value) {
    bytes_.replace(vector(slot, value.size(), 1), value.size(), value);
  }
  /// Points into the original file.
  void link(size_t slot, const char* target) { links_.emplace_back(slot, target - file_.data()); }

  std::string finish() {
    constexpr size_t kWeightAlignment = 64;
    const size_t size = reserve(0, kWeightAlignment);
    for (const auto& [slot, target] : links_) put<uint32_t>(slot, size + target - slot);
    return std::move(bytes_);
  }

 private:
  size_t reserve(size_t size, size_t alignment) {
    const size_t start = (bytes_.size() + alignment - 1) / alignment * alignment;
    bytes_.resize(start + size);
    return start;
  }
  template <class T>
  void put(size_t at, size_t value) {
    const auto narrow = static_cast<T>(value);
    std::memcpy(&bytes_[at], &narrow, sizeof(T));
  }

  std::string_view file_;
  std::string bytes_;
  std::vector<std::pair<size_t, size_t>> links_;
};

bool is_renamed(const TensorInfo& tensor) {
  return tensor.name != tensor.table.bytes(tensor_field::kName);
}

void write_tensors(Prefix& prefix, size_t slot, const SubgraphInfo& graph, const Layouts& layouts) {
  using namespace tensor_field;
  const size_t first = prefix.vector(slot, graph.tensors.size());
  std::vector<bool> is_input(graph.tensors.size());
  for (const int input : graph.inputs) is_input[input] = true;
  for (size_t i = 0; i < graph.tensors.size(); ++i) {
    const TensorInfo& tensor = graph.tensors[i];
    if (!is_input[i] && !is_renamed(tensor)) {
      prefix.link(first + 4 * i, tensor.table.start());
      continue;
    }
    // A constant that a cut made an input loses its data.
    const auto slots =
        prefix.copy(first + 4 * i, tensor.table, layouts.tensor, {kName},
                    is_input[i] ? std::vector<int>{kBuffer, kSparsity} : std::vector<int>());
    prefix.text(slots[kName], tensor.name);
  }
}

void write_nodes(Prefix& prefix, size_t slot, const SubgraphInfo& graph, const Layouts& layouts) {
  using namespace operator_field;
  const size_t first = prefix.vector(slot, graph.operators.size());
  for (size_t i = 0; i < graph.operators.size(); ++i) {
    const OperatorInfo& node = graph.operators[i];
    if (node.outputs == node.table.numbers<int32_t, int>(kOutputs)) {
      prefix.link(first + 4 * i, node.table.start());
      continue;
    }
    const auto slots =
        prefix.copy(first + 4 * i, node.table, layouts.node, {kOutputs, kCustomOptions},
                    {kLargeCustomOptionsOffset, kLargeCustomOptionsSize});
    prefix.integers(slots[kOutputs], node.outputs);
    prefix.text(slots[kCustomOptions], std::string(node.custom_options));
  }
}

/// The file, with the positions that count from its start moved by `shift`.
void append_shifted(const File& file, uint64_t shift, std::vector<Bytes>& pieces) {
  std::map<const char*, uint64_t> positions;
  const auto note = [&](const Table& table, int field) {
    const auto position = table.scalar<uint64_t>(field);
    if (position > 1) positions[table.slot(field, sizeof(position)).data()] = position + shift;
  };
  for (const Table& buffer : file.root.tables(model_field::kBuffers)) {
    note(buffer, buffer_field::kOffset);
  }
  for (const SubgraphInfo& graph : file.subgraphs) {
    for (const OperatorInfo& node : graph.operators) {
      note(node.table, operator_field::kLargeCustomOptionsOffset);
    }
  }
  const char* done = file.bytes.view.data();
  for (const auto& [at, position] : positions) {
    require(at >= done, "the file is damaged: two of its buffers overlap");
    pieces.push_back(file.bytes.part({done, at}));
    pieces.push_back(Bytes::of({reinterpret_cast<const char*>(&position), sizeof(position)}));
    done = at + sizeof(position);
  }
  pieces.push_back(file.bytes.part(file.bytes.view.substr(done - file.bytes.view.data())));
}

}  // namespace

std::vector<Bytes> patched(const File& file, const Entry& entry, const std::vector<int>& taps) {
  const SubgraphInfo& graph = entry.graph;
  std::vector<int> outputs = graph.outputs;
  std::unordered_set<int> listed(outputs.begin(), outputs.end());
  std::ranges::copy_if(taps, std::back_inserter(outputs),
                       [&](int tap) { return listed.insert(tap).second; });
  const auto has_new_name = [&](int tensor) { return is_renamed(graph.tensors[tensor]); };
  if (!entry.is_edited && outputs == graph.outputs &&
      std::ranges::none_of(graph.inputs, has_new_name) &&
      std::ranges::none_of(outputs, has_new_name)) {
    return {file.bytes};
  }

  const Layouts& layouts = file.is_circle ? kCircleLayouts : kTfliteLayouts;
  Prefix prefix(file.bytes.view);
  const auto model = prefix.copy(Prefix::kRootSlot, file.root, layouts.model,
                                 {model_field::kSubgraphs}, {model_field::kSignatureDefs});
  const size_t subgraphs = prefix.vector(model[model_field::kSubgraphs], file.subgraphs.size());
  for (size_t i = 1; i < file.subgraphs.size(); ++i) {
    prefix.link(subgraphs + 4 * i, file.subgraphs[i].table.start());
  }
  using namespace sub_graph_field;
  const auto slots = prefix.copy(subgraphs, graph.table, layouts.subgraph,
                                 {kTensors, kInputs, kOutputs, kOperators});
  prefix.integers(slots[kInputs], graph.inputs);
  prefix.integers(slots[kOutputs], outputs);
  write_tensors(prefix, slots[kTensors], graph, layouts);
  write_nodes(prefix, slots[kOperators], graph, layouts);

  std::vector<Bytes> pieces = {Bytes::of(prefix.finish())};
  append_shifted(file, pieces[0].size(), pieces);
  return pieces;
}

}  // namespace assay::tflite
