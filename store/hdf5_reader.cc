// Finds the tensors in an HDF5 file: by the layouts of docs/files.md, or every dataset by its path.
#include <algorithm>
#include <set>

#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/hdf5_dataset.h"
#include "store/names.h"
#include "store/rehearsal.h"

namespace assay {
namespace hdf5 {
namespace {

/// An empty `path` stands for a file that is only in memory.
Id open_file(const std::string& path, const Bytes& bytes) {
  const Id access = file_access();
  if (!path.empty()) return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  check(H5Pset_fapl_core(access, 1 << 20, /*backing_store=*/false));
  check(H5Pset_file_image(access, const_cast<std::byte*>(bytes.data()), bytes.size()));
  // The library takes images of one name for one file, and refuses the name of a real one.
  static int images = 0;
  return Id(H5Fopen(fmt::format("/dev/null/{}", images++).c_str(), H5F_ACC_RDONLY, access));
}

class InputFile {
 public:
  InputFile(const std::string& path, const Bytes& bytes, ExpansionLimit limit)
      : bytes_(bytes),
        limit_(limit),
        file_(open_file(path, bytes)),
        links_(H5Pcreate(H5P_LINK_ACCESS)) {
    const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t,
                           void* has_left) {
      *static_cast<bool*>(has_left) = true;
      return -1;
    };
    check(H5Pset_elink_cb(links_, refuse, &met_external_link_));
  }

  /// The only way in which objects are opened, so that no link leads out of the file.
  Id open(const std::string& path) {
    note_rehearsal_progress();
    met_external_link_ = false;
    const hid_t object = H5Oopen(file_, path.c_str(), links_);
    require(!met_external_link_, "it is a link to another file, which assay does not follow");
    return Id(object);
  }

  /// The links in a group, or all the links below it, in natural order.
  std::vector<std::string> keys(const std::string& path, bool recursive = false) {
    std::vector<std::string> found;
    const auto collect = [](hid_t, const char* key, const H5L_info_t*, void* list) {
      note_rehearsal_progress();
      static_cast<std::vector<std::string>*>(list)->emplace_back(key);
      return 0;
    };
    at_place(path, [&] {
      const Id group = open(path);
      check(recursive ? H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, collect, &found)
                      : H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &found));
    });
    std::ranges::sort(found, natural_less);
    return found;
  }

  LoadedTensor dataset(hid_t object) { return read_dataset(object, bytes_, limit_); }

 private:
  Bytes bytes_;
  ExpansionLimit limit_;
  Id file_;
  Id links_;
  bool met_external_link_ = false;
};

using SharedInputFile = std::shared_ptr<InputFile>;

/// A tensor or a list in our layout. Only an optional sequence has a list within a list.
Tensor read_value(InputFile& file, const std::string& path, int depth = 0) {
  const Id object = file.open(path);
  const std::string type_name = read_text_attribute(object, "type");
  const DType dtype = parse_dtype(type_name).value_or(DType::unknown);
  if (H5Iget_type(object) == H5I_DATASET) {
    const Tensor stored = file.dataset(object).tensor;
    require(stored.dtype() == stored_type(dtype), "it holds {}, but its type attribute says {}",
            stored.dtype(), type_name);
    return stored_as(dtype, stored);
  }
  const auto form = parse_list_form(read_text_attribute(object, "form"));
  require(form && depth < 2, "it is neither a tensor, a sequence nor an optional");
  Tensors items;
  for (const std::string& key : file.keys(path)) {
    items.push_back(read_value(file, fmt::format("{}/{}", path, key), depth + 1));
  }
  return checked_list(dtype, std::move(items), *form);
}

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

int index_in_key(const std::string& key) {
  const auto index = number_after("", key);
  require(index && std::to_string(*index) == key, "'{}' is not the number of a case or step", key);
  return *index;
}

StoredTensors list_own_layout(const SharedInputFile& file, const Tensor& version) {
  require(is_integer(version.dtype()) && version.int_at(0) >= 1, "its {} is not a version number",
          kVersionAttribute);
  if (version.int_at(0) > kFormatVersion) {
    unsupported("it has format version {}, and this assay reads up to {}; use a newer assay",
                version.int_at(0), kFormatVersion);
  }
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
  const auto version = read_attribute(file->open("/"), kVersionAttribute);
  if (version) return list_own_layout(file, *version);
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
