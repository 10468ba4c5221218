// The test case that an nnpackage carries in metadata/tc.
#include "loader/nnpackage/package.h"
#include "store/formats.h"

namespace assay {

std::optional<CaseSource> list_package_test(const std::string& path) {
  const auto package = at_place(path, [&] { return nnpackage::Package::open(path); });
  if (!package) return std::nullopt;
  CaseSource source{path};
  for (const auto& [name, role] : {std::pair("metadata/tc/input.h5", Role::inputs),
                                   std::pair("metadata/tc/expected.h5", Role::reference)}) {
    if (!package->has(name)) continue;
    const Bytes file = at_place(path, [&, member = name] { return package->read(member); });
    for (StoredTensor& stored : list_hdf5_in_memory(fmt::format("{}: {}", path, name), file)) {
      stored.slot.role = role;
      source.tensors.push_back(std::move(stored));
    }
  }
  require(!source.tensors.empty(), "{}: the package has no input.h5 or expected.h5 in metadata/tc",
          path);
  return source;
}

}  // namespace assay
