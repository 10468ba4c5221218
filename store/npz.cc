// NumPy's npz: a zip archive of npy files.
#include <set>

#include "loader/zip_archive.h"
#include "store/flat_keys.h"
#include "store/formats.h"
#include "store/names.h"
#include "store/npy.h"

namespace assay {
namespace {

/// Keys depend on how many slots there will be, so arrays wait in a second file until the end.
class NpzWriter final : public TensorWriter {
 public:
  explicit NpzWriter(const std::string& path) : file_(path), arrays_(path) {}

  void add(const Slot& slot, const std::string& name, const Tensor& tensor) override {
    if (slot.role == Role::inputs) return;
    for (const NamedTensor& array : flatten_lists(name, tensor)) {
      const uint64_t offset = arrays_.size();
      append_npy(array.tensor, arrays_);
      members_.push_back({array.name + ".npy", offset, arrays_.size() - offset});
      slots_.push_back(slot);
    }
  }

  void annotate(const std::string& /*key*/, const std::string& /*value*/) override {}

  void commit() override {
    const std::set<Slot> all(slots_.begin(), slots_.end());
    for (size_t i = 0; i < members_.size(); ++i) {
      members_[i].name.insert(0, slot_prefix(slots_[i], all));
    }
    arrays_.close();
    write_zip(members_, arrays_.temporary_path(),
              [&](uint64_t offset, std::string_view bytes) { file_.write_at(offset, bytes); });
    file_.commit();
  }

 private:
  AtomicFile file_;
  AtomicFile arrays_;
  std::vector<ZipMember> members_;
  std::vector<Slot> slots_;  // of each member
};

/// What an archiver adds when a person zips a folder of npy files.
bool is_archiver_entry(const std::string& member) {
  return member.ends_with('/') || member.starts_with("__MACOSX/") || member.ends_with(".DS_Store");
}

}  // namespace

StoredTensors list_npz(const Bytes& file) {
  const auto archive = std::make_shared<ZipReader>(file);
  StoredTensors arrays;
  for (size_t i = 0; i < archive->names().size(); ++i) {
    std::string key = archive->names()[i];
    if (is_archiver_entry(key)) continue;
    require(key.ends_with(".npy"), "it is a zip archive but not an npz: it holds '{}'", key);
    key.resize(key.rfind('.'));
    StoredTensor& array = arrays.emplace_back();
    array.load = [archive, i, key] {
      return at_place("'" + key + "'", [&] { return read_npy(archive->read(i)); });
    };
    const size_t slash = key.find('/');
    const auto slot =
        slash == std::string::npos ? std::nullopt : parse_slot_prefix(key.substr(0, slash));
    array.slot = slot.value_or(Slot{});
    array.name = slot ? key.substr(slash + 1) : key;
    array.is_named = !number_after("arr_", key);  // numpy.savez was given no keyword
  }
  return gather_lists(arrays);
}

std::unique_ptr<TensorWriter> npz_writer(const std::string& path) {
  return std::make_unique<NpzWriter>(path);
}

}  // namespace assay
