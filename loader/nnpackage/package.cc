#include "loader/nnpackage/package.h"

#include <algorithm>
#include <filesystem>

#include "ir/error.h"
#include "loader/nnpackage/manifest.h"
#include "loader/zip_archive.h"

namespace assay::nnpackage {

namespace fs = std::filesystem;

std::optional<Package> Package::open(const std::string& path) {
  Package package;
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    package.root_ = fs::canonical(path, ignored) / "";
    return package.has(kManifestName) ? std::optional(package) : std::nullopt;
  }
  const Bytes file = Bytes::map_file(path);
  if (!file.view.starts_with("PK\x03\x04")) return std::nullopt;
  package.archive_ = std::make_shared<ZipReader>(file);
  if (package.has(kManifestName)) return package;
  std::vector<std::string> roots;
  for (const std::string& name : package.archive_->names()) {
    if (!name.ends_with(std::string("/") + kManifestName)) continue;
    roots.push_back(name.substr(0, name.rfind(kManifestName)));
  }
  if (roots.empty()) return std::nullopt;
  if (roots.size() > 1) {
    invalid("it holds several packages, such as '{}' and '{}'; unpack it", roots[0], roots[1]);
  }
  package.root_ = roots[0];
  return package;
}

bool Package::has(const std::string& name) const {
  if (archive_) return std::ranges::count(archive_->names(), root_ + name) > 0;
  std::error_code ignored;
  return fs::exists(root_ + name, ignored);
}

Bytes Package::read(const std::string& name) const {
  return at_place("'" + name + "'", [&] {
    const fs::path relative = fs::path(name).lexically_normal();
    require(!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
                name.find('\0') == std::string::npos,
            "it is not inside the package");
    require(has(relative), "the package has no such file");
    if (archive_) {
      const std::vector<std::string>& names = archive_->names();
      return archive_->read(std::ranges::find(names, root_ + relative.string()) - names.begin());
    }
    std::error_code ignored;
    const std::string real = fs::canonical(root_ / relative, ignored);
    require(real.starts_with(root_),
            "it is a link that leads out of the package; copy the file in");
    return Bytes::map_file(real);
  });
}

}  // namespace assay::nnpackage
