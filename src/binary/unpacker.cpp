#include "tebuild/binary/unpacker.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace tebuild::binary {
namespace {

constexpr std::uint64_t block_size = 256 << 10;
constexpr std::uint64_t input_size = 256 << 10;
constexpr std::size_t blocks_kept = 16;   // so a small library is unpacked only once
constexpr std::uint64_t most_saves = 96;  // of 85 kB each
constexpr std::uint64_t fewest_blocks_between_saves = 8;
constexpr std::uint64_t blocks_worth_a_thread = 32;

std::uint64_t blocks_in(std::uint64_t bytes) { return (bytes + block_size - 1) / block_size; }

}  // namespace

struct Unpacker::Block {
  std::uint64_t index;
  std::size_t size;
  std::unique_ptr<char[]> bytes;

  std::string_view view() const { return {bytes.get(), size}; }
};

struct Unpacker::Position {
  Position() { isal_inflate_init(&state); }

  inflate_state state;  // holds its own history, so a copy can carry on
  std::uint64_t next_block = 0;
  std::uint64_t input_read = 0;
};

/// Passes blocks to a function on another thread, and waits for it when destroyed.
class Unpacker::Relay {
 public:
  explicit Relay(std::function<void(std::string_view)> take)
      : thread_([this, take = std::move(take)] {
          for (auto batch = receive(); !batch.empty(); batch = receive()) {
            for (const BlockPointer& block : batch) take(block->view());
          }
        }) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  ~Relay() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  void send(BlockPointer block) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return waiting_.size() < 2 * batch_size; });
    waiting_.push_back(std::move(block));
    if (waiting_.size() == batch_size) changed_.notify_one();
  }

 private:
  static constexpr std::size_t batch_size = 4;  // waking a thread for each block costs too much

  std::vector<BlockPointer> receive() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || waiting_.size() >= batch_size; });
    changed_.notify_one();
    return std::exchange(waiting_, {});
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<BlockPointer> waiting_;
  bool closed_ = false;
  std::jthread thread_;  // last, so that it is joined first
};

Unpacker::Unpacker(const ZipArchive& archive, const ZipMember& member, std::function<void()> poll)
    : archive_(archive),
      member_(member),
      poll_(std::move(poll)),
      data_offset_(archive.data_offset(member)),
      blocks_between_saves_(std::max(fewest_blocks_between_saves, blocks_in(member.size) / most_saves + 1)),
      input_(std::make_unique_for_overwrite<char[]>(std::min(input_size, member.packed_size))),
      position_(std::make_unique<Position>()) {
  if (!member.can_unpack()) {
    throw FormatError(fmt::format("it is packed with zip method {}, not with deflate", member.method));
  }
}

Unpacker::~Unpacker() = default;

/// Returns less than `count` only at the end of the stream.
std::size_t Unpacker::inflate(char* output, std::size_t count) {
  inflate_state& state = position_->state;
  state.next_out = reinterpret_cast<std::uint8_t*>(output);
  state.avail_out = static_cast<std::uint32_t>(count);
  while (state.avail_out > 0 && state.block_state != ISAL_BLOCK_FINISH) {
    if (state.avail_in == 0) {
      const std::uint64_t piece = std::min(input_size, member_.packed_size - position_->input_read);
      archive_.read_into(input_.get(), data_offset_ + position_->input_read, piece);
      position_->input_read += piece;
      state.next_in = reinterpret_cast<std::uint8_t*>(input_.get());
      state.avail_in = static_cast<std::uint32_t>(piece);
    }
    const auto progress = [&] { return std::tuple(state.avail_in, state.avail_out, state.block_state); };
    const auto before = progress();
    if (isal_inflate(&state) != ISAL_DECOMP_OK || progress() == before) {
      throw FormatError("its compressed bytes are damaged");
    }
  }
  return count - state.avail_out;
}

Unpacker::BlockPointer Unpacker::unpack_next() {
  if (poll_) poll_();
  const std::uint64_t index = position_->next_block;
  const std::size_t count = std::min(block_size, size() - index * block_size);
  auto bytes = std::make_unique_for_overwrite<char[]>(count);
  if (member_.method == ZipMember::stored) {
    archive_.read_into(bytes.get(), data_offset_ + index * block_size, count);
  } else {
    if (index == (saved_.size() + 1) * blocks_between_saves_) {
      Position& saved = *saved_.emplace_back(std::make_unique<Position>(*position_));
      saved.input_read -= std::exchange(saved.state.avail_in, 0);
    }
    const bool is_last = index + 1 >= blocks_in(size());
    char surplus = 0;
    if (inflate(bytes.get(), count) != count || (is_last && inflate(&surplus, 1) != 0)) {
      throw FormatError(
          fmt::format("it does not unpack to the {} bytes that the zip directory says", size()));
    }
  }
  ++position_->next_block;
  if (recent_.size() == blocks_kept) recent_.pop_front();
  return recent_.emplace_back(std::make_shared<const Block>(Block{index, count, std::move(bytes)}));
}

void Unpacker::resume_near(std::uint64_t index) {
  if (member_.method == ZipMember::stored) {
    position_->next_block = index;
    return;
  }
  const std::uint64_t save = std::min<std::uint64_t>(index / blocks_between_saves_, saved_.size());
  if (position_->next_block <= index && position_->next_block >= save * blocks_between_saves_) return;
  position_ = save == 0 ? std::make_unique<Position>() : std::make_unique<Position>(*saved_[save - 1]);
}

Unpacker::BlockPointer Unpacker::block(std::uint64_t index) {
  for (const BlockPointer& kept : recent_) {
    if (kept->index == index) return kept;
  }
  resume_near(index);
  while (position_->next_block < index) unpack_next();
  return unpack_next();
}

std::string Unpacker::fetch(std::uint64_t offset, std::size_t count) {
  std::string bytes;
  bytes.reserve(count);
  while (bytes.size() < count) {
    const std::uint64_t at = offset + bytes.size();
    bytes += block(at / block_size)->view().substr(at % block_size, count - bytes.size());
  }
  return bytes;
}

void Unpacker::stream(const std::function<void(std::string_view)>& take) {
  std::uint32_t crc = 0;
  const auto check_and_take = [&](std::string_view bytes) {
    crc = crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    take(bytes);
  };
  const std::uint64_t blocks = blocks_in(size());
  if (blocks >= blocks_worth_a_thread) {
    Relay relay(check_and_take);
    for (std::uint64_t index = 0; index < blocks; ++index) relay.send(block(index));
  } else {
    for (std::uint64_t index = 0; index < blocks; ++index) check_and_take(block(index)->view());
  }
  if (crc != member_.crc) {
    throw FormatError(fmt::format("its CRC is {:08x}, and the zip directory says {:08x}", crc, member_.crc));
  }
}

}  // namespace tebuild::binary
