// ONNX test data: a folder test_data_set_N for each case, with input_K.pb and output_K.pb.
#include <list>
#include <map>
#include <optional>

#include "loader/onnx/tensor_proto.h"
#include "loader/wire.h"
#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/names.h"

namespace assay {
namespace {

// SequenceProto and OptionalProto number their fields alike.
constexpr uint32_t kListName = 1;
constexpr uint32_t kListItemKind = 2;
constexpr uint32_t kListTensor = 3;
constexpr uint32_t kListSequence = 5;
constexpr int64_t kItemsAreTensors = 1;
constexpr int64_t kItemsAreSequences = 3;

/// An optional tensor is encoded just as a sequence of one is, so it is read as that.
NamedTensor read_onnx_list(const Bytes& message, bool is_inner = false) {
  std::string name;
  Tensors items;
  Form form = Form::list;
  wire::for_each_field(message.view, "a sequence", [&](const wire::Field& field) {
    if (field.number == kListName) {
      name = field.text();
    } else if (field.number == kListTensor) {
      items.push_back(onnx::read_tensor(message.part(field.bytes())).tensor);
    } else if (field.number == kListSequence && !is_inner) {
      items.push_back(read_onnx_list(message.part(field.bytes()), true).tensor);
      form = Form::optional_list;
    } else {
      require(field.number == kListItemKind && field.integer() <= kItemsAreSequences,
              "it is not a sequence of tensors");
    }
  });
  const DType dtype = items.empty() ? DType::f32 : items[0].dtype();
  return {name, checked_list(dtype, std::move(items), form)};
}

/// Nothing in the file says which message it holds, but a list never parses as a tensor.
NamedTensor read_onnx_value(const Bytes& message) {
  try {
    return onnx::read_tensor(message);
  } catch (const Error& not_a_tensor) {
    try {
      return read_onnx_list(message);
    } catch (const Error&) {
      invalid("it is not an ONNX tensor or sequence: {}", not_a_tensor.what());
    }
  }
}

std::string write_onnx_value(const std::string& name, const Tensor& tensor) {
  if (!tensor.is_list()) return onnx::write_tensor(name, tensor);
  const bool is_nested = tensor.form() == Form::optional_list;
  std::string message = wire::field(kListName, name);
  message += wire::field(kListItemKind, is_nested ? kItemsAreSequences : kItemsAreTensors);
  for (const Tensor& item : tensor.items()) {
    message += wire::field(is_nested ? kListSequence : kListTensor, write_onnx_value("", item));
  }
  return message;
}

class TestDataWriter final : public TensorWriter {
 public:
  TestDataWriter(const std::string& path, bool is_one_set)
      : path_(path), is_one_set_(is_one_set), root_(path) {
    const AtomicFile proof_of_access(path + "/.assay");
  }

  void add(const Slot& slot, const std::string& name, const Tensor& tensor) override {
    const bool is_input = slot.role == Role::inputs;
    if (!is_input && !result_role_) result_role_ = slot.role;
    require(is_input || slot.role == result_role_,
            "ONNX test data cannot hold both true values and a backend's; write .h5");
    AtomicFile& file = files_.emplace_back(fmt::format(
        "{}/{}_{}.pb", folder_of(slot), is_input ? "input" : "output", counts_[slot]++));
    append_onnx_value(name, tensor, file);
    file.close();
  }

  void annotate(const std::string& /*key*/, const std::string& /*value*/) override {}

  void commit() override {
    for (AtomicFile& file : files_) file.commit();
    for (PendingFolder& folder : folders_) folder.commit();
    root_.commit();
  }

 private:
  /// Each step of each case is a set.
  std::string folder_of(const Slot& slot) {
    const auto [set, is_new] = sets_.emplace(std::pair(slot.case_index, slot.step), sets_.size());
    require(!is_one_set_ || set->second == 0,
            "this folder holds one case and step, but there are several");
    if (is_one_set_) return path_;
    std::string folder = fmt::format("{}/{}{}", path_, kTestDataSet, set->second);
    if (is_new) folders_.emplace_back(folder);
    return folder;
  }

  std::string path_;
  bool is_one_set_;
  // Outside in, so that each folder is empty when it is removed.
  PendingFolder root_;
  std::list<PendingFolder> folders_;
  std::list<AtomicFile> files_;
  std::map<std::pair<int, int>, size_t> sets_;
  std::map<Slot, int> counts_;
  std::optional<Role> result_role_;
};

}  // namespace

StoredTensors list_onnx_value(const std::string& stem, const Bytes& file) {
  const NamedTensor value = read_onnx_value(file);
  LoadedTensor loaded{value.tensor, value.tensor.is_list() ? Typing::list : Typing::exact};
  // By convention the position counts, and the name may be missing or left from another model.
  return {{.name = value.name.empty() ? stem : value.name,
           .load = [loaded] { return loaded; },
           .is_named = false}};
}

void append_onnx_value(const std::string& name, const Tensor& tensor, AtomicFile& file) {
  file.append(write_onnx_value(name, tensor));
}

std::unique_ptr<TensorWriter> test_data_writer(const std::string& path, bool is_one_set) {
  return std::make_unique<TestDataWriter>(path, is_one_set);
}

}  // namespace assay
