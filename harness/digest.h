// A fast 128-bit hash of content, for telling whether something has changed. It is no signature.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ir/tensor.h"

struct XXH3_state_s;

namespace assay {

/// Each part is added with its length, so no two lists of parts run together.
class Digest {
 public:
  Digest();

  Digest& add(std::string_view bytes);
  Digest& add(int64_t number);
  Digest& add(const Tensor& tensor);
  Digest& add(const Program& program);
  template <class Item>
  Digest& add(const std::vector<Item>& items) {
    add(std::ssize(items));
    for (const Item& item : items) add(item);
    return *this;
  }

  /// 32 hexadecimal digits.
  std::string hex() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

/// Of the running program: two builds with one version number may compute differently.
const std::string& build_digest();

}  // namespace assay
