// A long text that is written piece by piece, and appears whole or not at all.
#pragma once

#include <functional>

#include "ir/error.h"
#include "store/atomic_file.h"

namespace assay::suite {

using TextSink = std::function<void(std::string_view)>;

inline void write_in_pieces(const std::string& path,
                            const std::function<void(const TextSink&)>& produce) {
  constexpr size_t kBufferBytes = 1 << 16;
  at_place(path, [&] {
    AtomicFile file(path);
    std::string buffer;
    produce([&](std::string_view text) {
      buffer += text;
      if (buffer.size() >= kBufferBytes) file.append(std::exchange(buffer, {}));
    });
    file.append(buffer);
    file.commit();
  });
}

}  // namespace assay::suite
