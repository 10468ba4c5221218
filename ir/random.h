// Random bits that are the same in every build, for generated inputs and shadows. The standard
// library leaves its distributions to the implementation.
#pragma once

#include <cstdint>
#include <string_view>

namespace assay {

/// SplitMix64's output function: every bit of the result depends on every bit of `x`.
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// The seed of an independent stream, one for each `label`.
constexpr uint64_t derive_seed(uint64_t seed, uint64_t label) {
  return scramble(scramble(seed) + (label + 1) * 0x9e3779b97f4a7c15);
}

constexpr uint64_t derive_seed(uint64_t seed, std::string_view label) {
  for (const char c : label) seed = derive_seed(seed, static_cast<uint8_t>(c));
  return seed;
}

class RandomBits {
 public:
  explicit constexpr RandomBits(uint64_t seed) : seed_(seed) {}

  constexpr uint64_t next() { return derive_seed(seed_, drawn_++); }
  /// In [0, 1).
  constexpr double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  /// In [low, high].
  constexpr int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(next() % static_cast<uint64_t>(high - low + 1));
  }
  /// Mean 0 and variance 1, from the sum of four uniform draws: bell-shaped, and within 3.5.
  constexpr double bell() {
    const uint64_t bits = next();
    const uint64_t sum =
        (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((static_cast<double>(sum) + uniform() + 1.5) * 0x1p-16 - 2) * 1.7320508075688772;
  }

 private:
  uint64_t seed_;
  uint64_t drawn_ = 0;
};

}  // namespace assay
