#include "store/file_tree.h"

#include <filesystem>

#include "ir/error.h"

namespace assay {

FileTree::FileTree(const std::string& root) : root_(root + "/") {
  folders_.emplace_back(root);
  const AtomicFile proof_of_access(root_ + ".assay");
}

FileTree::~FileTree() {
  // Inside out, so that each folder is empty when it is removed.
  files_.clear();
  while (!folders_.empty()) folders_.pop_back();
}

std::string FileTree::place_for(const std::string& name) {
  const std::filesystem::path normal = std::filesystem::path(name).lexically_normal();
  require(normal.has_filename() && normal.is_relative() && *normal.begin() != ".." &&
              name.find('\0') == std::string::npos,
          "the file name '{}' leads out of the folder", name);
  std::string folder = root_;
  for (const std::filesystem::path& part : normal.parent_path()) {
    folder += part.string() + "/";
    if (made_.insert(folder).second) folders_.emplace_back(folder);
  }
  return root_ + normal.string();
}

void FileTree::add(const FileImage& file) {
  AtomicFile& pending = open(file.name);
  for (const Bytes& piece : file.pieces) pending.append(piece.view);
  pending.close();
}

void FileTree::commit() {
  for (AtomicFile& file : files_) file.commit();
  for (PendingFolder& folder : folders_) folder.commit();
}

Bytes joined(const FileImage& file) {
  if (file.pieces.size() == 1) return file.pieces[0];
  std::string bytes;
  for (const Bytes& piece : file.pieces) bytes += piece.view;
  return Bytes::of(std::move(bytes));
}

}  // namespace assay
