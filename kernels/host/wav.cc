#include "kernels/host/wav.h"

#include <cstring>

#include "ir/strings.h"

namespace assay {
namespace {

template <class Number>
Number wav_number(std::string_view bytes, size_t offset) {
  require(offset + sizeof(Number) <= bytes.size(), "the WAV file is truncated");
  Number number;
  std::memcpy(&number, bytes.data() + offset, sizeof(Number));
  return number;
}

/// After the header come chunks: four letters, a size, and that many bytes padded to an even count.
std::string_view wav_chunk(std::string_view file, std::string_view name) {
  for (size_t at = 12; at < file.size();) {
    const size_t size = wav_number<uint32_t>(file, at + 4);
    require(size <= file.size() - at - 8, "the WAV file is truncated: a chunk lacks {} bytes",
            size - (file.size() - at - 8));
    if (file.substr(at, 4) == name) return file.substr(at + 8, size);
    at += 8 + size + size % 2;
  }
  invalid("the WAV file has no \"{}\" chunk", name);
}

}  // namespace

Types DecodeWav::infer(Operands in) {
  require(in[0].dtype == DType::string && may_equal(in[0].shape, Dims()),
          "a WAV file must be one string, not {}", in[0]);
  return {{DType::f32, Shape::of_rank(2)}, {DType::i32, Dims()}};
}

Tensors DecodeWav::eval(const Call& call) {
  const std::string_view file = interned(call.in[0].int_at(0));
  require(file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WAVE",
          "the string is not the content of a WAV file");
  const std::string_view format = wav_chunk(file, "fmt ");
  const Dim channels = wav_number<uint16_t>(format, 2);
  require(wav_number<uint16_t>(format, 0) == 1 && wav_number<uint16_t>(format, 14) == 16 &&
              channels > 0,
          "the WAV file does not hold 16-bit PCM samples");
  const std::string_view data = wav_chunk(file, "data");
  Tensor audio = Tensor::allocate(DType::f32, {std::ssize(data) / (2 * channels), channels});
  for (int64_t i = 0; i < audio.size(); ++i) {
    audio.as_mutable<float>()[i] = static_cast<float>(wav_number<int16_t>(data, 2 * i)) * 0x1p-15F;
  }
  return {audio, Tensor::from_ints(DType::i32, {}, {wav_number<int32_t>(format, 4)})};
}

}  // namespace assay
