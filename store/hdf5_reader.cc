// Finds the tensors in an HDF5 file: by the layouts of docs/files.md, or every dataset by its path.
#include <algorithm>
#include <set>

#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/hdf5_input.h"
#include "store/names.h"
#include "store/rehearsal.h"

namespace assay {
namespace hdf5 {
namespace {

using SharedInputFile = std::shared_ptr<InputFile>;

void list_slot(const SharedInputFile& file, const std::string& group, const Slot& slot,
               StoredTensors& tensors) {
  std::set<std::string> names;
  for (const std::string& key : file->keys(group)) {
    const std::string path = fmt::format("{}/{}", group, key);
    const std::string name =
        at_place(path, [&] { return read_text_attribute(file->open(path), "name"); });
    require(names.insert(name).second, "{} holds '{}' twice", group, name);
    tensors.push_back({slot, name, [file, path, name] {
                         const Lock lock;
                         return LoadedTensor{
                             at_place("'" + name + "'", [&] { return read_value(*file, path); })};
                       }});
  }
}

StoredTensors list_own_layout(const SharedInputFile& file) {
  StoredTensors tensors;
  for (const std::string& case_key : file->keys("/cases")) {
    const std::string steps = fmt::format("/cases/{}/steps", case_key);
    for (const std::string& step_key : file->keys(steps)) {
      const std::string step = fmt::format("{}/{}", steps, step_key);
      for (const std::string& role_key : file->keys(step)) {
        const auto role = parse_role(role_key);
        if (!role) continue;  // an addition that this version may ignore
        list_slot(file, fmt::format("{}/{}", step, role_key),
                  {index_in_key(case_key), index_in_key(step_key), *role}, tensors);
      }
    }
  }
  return tensors;
}

StoredTensors list_every_dataset(const SharedInputFile& file) {
  StoredTensors tensors;
  for (const std::string& path : file->keys("/", /*recursive=*/true)) {
    const std::string place = "'" + path + "'";
    if (H5Iget_type(at_place(place, [&] { return file->open(path); })) != H5I_DATASET) continue;
    tensors.push_back({{}, path, [file, path, place] {
                         const Lock lock;
                         return at_place(place, [&] { return file->dataset(file->open(path)); });
                       }});
  }
  return tensors;
}

/// Makes the datasets of ONE's layouts, /value/K and /value/SAMPLE/K, positional, as its tools do.
/// Any other file is left as it is.
void recognise_one_layout(InputFile& file, StoredTensors& tensors) {
  std::vector<int> samples;
  int position = 0;
  const bool is_flat = !tensors.empty() && tensors[0].name == "value/0";
  for (const StoredTensor& stored : tensors) {
    int sample = samples.empty() ? 0 : samples.back();
    if (!is_flat && position > 0 && stored.name.ends_with("/0")) {
      ++sample;
      position = 0;
    }
    const std::string group = is_flat ? "value" : fmt::format("value/{}", sample);
    if (stored.name != fmt::format("{}/{}", group, position++)) return;
    samples.push_back(sample);
  }
  if (tensors.empty()) return;
  const bool is_raw = check(H5Aexists(file.open("value"), "rawData")) > 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i].slot.case_index = samples[i];
    tensors[i].is_named = false;
    tensors[i].load = [is_raw, load = std::move(tensors[i].load)] {
      LoadedTensor loaded = load();
      const DType dtype = loaded.tensor.dtype();
      if (is_raw && dtype != DType::string) {
        const Bytes bytes = loaded.tensor.bytes();
        return LoadedTensor{Tensor::over(DType::u8, {std::ssize(bytes.view)}, bytes), Typing::raw};
      }
      if (dtype == DType::u8 || dtype == DType::i8) loaded.typing = Typing::byte;
      return loaded;
    };
  }
}

StoredTensors list_file(const std::string& path, const Bytes& bytes, ExpansionLimit limit) {
  const auto file = at_place("it is truncated or damaged",
                             [&] { return std::make_shared<InputFile>(path, bytes, limit); });
  if (has_own_layout(*file)) return list_own_layout(file);
  StoredTensors tensors = list_every_dataset(file);
  recognise_one_layout(*file, tensors);
  return tensors;
}

/// Opens every tensor, but unpacks only a little, so that a large file is not unpacked twice.
void rehearse_reading(const std::string& path, const Bytes& bytes) {
  for (const StoredTensor& stored : list_file(path, bytes, ExpansionLimit(8 << 20))) {
    try {
      stored.load();
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace
}  // namespace hdf5

bool is_hdf5(const Bytes& file) {
  // The signature may follow a user block, whose size is a power of two.
  for (size_t at = 0; at < file.size(); at = std::max<size_t>(2 * at, 512)) {
    if (file.view.substr(at).starts_with("\x89HDF\r\n\x1a\n")) return true;
  }
  return false;
}

StoredTensors list_hdf5(const std::string& path, const Bytes& file) {
  const hdf5::Lock lock;
  require(survives_rehearsal([&] { hdf5::rehearse_reading(path, file); }),
          "it is damaged: the HDF5 library crashes or hangs on it");
  return hdf5::list_file(path, file, ExpansionLimit::for_file(file.size()));
}

}  // namespace assay
