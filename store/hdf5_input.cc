#include "store/hdf5_input.h"

#include <algorithm>

#include "store/flat_keys.h"
#include "store/names.h"
#include "store/rehearsal.h"

namespace assay::hdf5 {
namespace {

Id open_file(const std::string& path, const Bytes& bytes) {
  const Id access = file_access();
  if (!path.empty()) return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  check(H5Pset_fapl_core(access, 1 << 20, /*backing_store=*/false));
  check(H5Pset_file_image(access, const_cast<std::byte*>(bytes.data()), bytes.size()));
  // The library takes images of one name for one file, and refuses the name of a real one.
  static int images = 0;
  return Id(H5Fopen(fmt::format("/dev/null/{}", images++).c_str(), H5F_ACC_RDONLY, access));
}

}  // namespace

InputFile::InputFile(const std::string& path, const Bytes& bytes, ExpansionLimit limit)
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

Id InputFile::open(const std::string& path) {
  note_rehearsal_progress();
  met_external_link_ = false;
  const hid_t object = H5Oopen(file_, path.c_str(), links_);
  require(!met_external_link_, "it is a link to another file, which assay does not follow");
  return Id(object);
}

std::vector<std::string> InputFile::keys(const std::string& path, bool recursive) {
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

bool has_own_layout(InputFile& file) {
  const auto stated = read_attribute(file.open("/"), kVersionAttribute);
  if (!stated) return false;
  const Tensor& version = *stated;
  require(is_integer(version.dtype()) && version.int_at(0) >= 1, "its {} is not a version number",
          kVersionAttribute);
  if (version.int_at(0) > kFormatVersion) {
    unsupported("it has format version {}, and this assay reads up to {}; use a newer assay",
                version.int_at(0), kFormatVersion);
  }
  return true;
}

Tensor read_value(InputFile& file, const std::string& path, int depth) {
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

int index_in_key(const std::string& key) {
  const auto index = number_after("", key);
  require(index && std::to_string(*index) == key, "'{}' is not the number of a case or step", key);
  return *index;
}

}  // namespace assay::hdf5
