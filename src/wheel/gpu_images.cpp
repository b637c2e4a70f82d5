#include "tebuild/wheel/gpu_images.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>
#include <map>

#include "tebuild/binary/ar.hpp"
#include "tebuild/binary/unpacker.hpp"
#include "tebuild/sys/signals.hpp"

namespace tebuild::wheel {
namespace {

using Visit = std::function<void(const UnpackedImage&)>;

constexpr std::uint64_t ring_size = 144 << 20, largest_image = 1 << 30;
constexpr std::uint64_t most_packed_bytes = 32 << 20;
constexpr std::uint64_t bytes_worth_a_thread = 256 << 10;
constexpr std::size_t most_images_at_once = 4;

/// Unpacks several images at once, and hands them over in order. They take turns in one ring of memory, since
/// the kernel takes longer to supply new pages than zstd takes to fill them.
class ImageQueue {
 public:
  explicit ImageQueue(const Visit& visit) : visit_(visit) {}

  void add(UnpackedImage image, binary::ByteSource& containers) {
    sys::throw_if_interrupted();
    const binary::GpuImage header = image.header;
    if (header.unpacked_size > largest_image) {
      throw binary::LimitError(
          fmt::format("an image has {} bytes, and the limit is {}", header.unpacked_size, largest_image));
    }
    const std::uint64_t packed_size = header.is_compressed() ? header.packed_size : 0;
    const std::uint64_t start = make_room(header.unpacked_size + 1, packed_size);
    const std::span<char> bytes(ring_.get() + start, header.unpacked_size);
    ring_[start + bytes.size()] = '\0';
    image.bytes = {bytes.data(), bytes.size()};
    if (!header.is_compressed()) copy(containers, header.payload.offset, bytes);
    auto work = [image = std::move(image), bytes,
                 packed = containers.read(header.payload.offset, packed_size, "an image")]() mutable {
      if (image.header.is_compressed()) binary::unpack_image(image.header, packed, bytes);
      const binary::GpuTarget& target = image.header.target;
      image.kernels = target.kind == binary::GpuTarget::Kind::ptx
                          ? binary::kernels_in_ptx(image.bytes)
                          : binary::kernels_in_cubin(image.bytes, target.sm);
      return std::move(image);
    };
    const auto policy = bytes.size() < bytes_worth_a_thread ? std::launch::deferred : std::launch::async;
    jobs_.push_back({start, start + bytes.size() + 1, packed_size, std::async(policy, std::move(work))});
  }

  void finish() {
    while (!jobs_.empty()) visit_oldest();
  }

  void abandon() { jobs_.clear(); }

 private:
  struct Job {
    std::uint64_t start, end, packed_size;
    std::future<UnpackedImage> image;
  };

  static void copy(binary::ByteSource& containers, std::uint64_t offset, std::span<char> into) {
    constexpr std::size_t piece = 1 << 20;
    for (std::size_t done = 0; done < into.size(); done += piece)
      std::ranges::copy(containers.read(offset + done, std::min(piece, into.size() - done), "an image"),
                        &into[done]);
  }

  void visit_oldest() {
    const UnpackedImage image = jobs_.front().image.get();
    jobs_.pop_front();
    visit_(image);
  }

  /// Returns the first place in the ring that is free, after visiting images until there is one.
  std::uint64_t make_room(std::uint64_t size, std::uint64_t packed_size) {
    for (; !jobs_.empty(); visit_oldest()) {
      std::map<std::uint64_t, std::uint64_t> taken = {{capacity_, capacity_}};
      std::uint64_t packed = packed_size;
      for (const Job& job : jobs_) {
        taken[job.start] = job.end;
        packed += job.packed_size;
      }
      if (jobs_.size() == most_images_at_once || packed > most_packed_bytes) continue;
      std::uint64_t place = 0;
      for (const auto& [start, end] : taken) {
        if (binary::fits(place, size, start)) return place;
        place = (end + alignment - 1) / alignment * alignment;
      }
    }
    if (size > capacity_) {
      capacity_ = std::max(size, ring_size);
      ring_.reset();
      ring_ = std::make_unique_for_overwrite<char[]>(capacity_);
    }
    return 0;
  }

  static constexpr std::uint64_t alignment = 16;

  const Visit& visit_;
  std::unique_ptr<char[]> ring_;
  std::uint64_t capacity_ = 0;
  std::deque<Job> jobs_;  // last, so that their threads end before the ring does
};

void add_containers(binary::ByteSource& file, const binary::Section& place, const Binary& member,
                    bool are_link_inputs, ImageQueue& queue) {
  binary::ByteRange containers(file, place.offset, place.size, "the GPU code");
  binary::for_each_image(containers, [&](const binary::GpuImage& header) {
    const auto counted = member.gpu.targets.find(header.target);
    if (header.target.kind == binary::GpuTarget::Kind::lto || counted == member.gpu.targets.end()) return;
    if (!are_link_inputs || counted->second.relocatable > 0)
      queue.add({&member, header, are_link_inputs}, containers);
  });
}

void add_elf_images(binary::ByteSource& file, const binary::Elf& elf, const Binary& member,
                    ImageQueue& queue) {
  if (elf.machine == "cuda") {
    const binary::GpuTarget target = binary::read_cubin(file, elf).targets.begin()->first;
    queue.add({&member, {.target = target, .payload = {0, file.size()}, .unpacked_size = file.size()}}, file);
  }
  for (const binary::Section& place : elf.fatbins) add_containers(file, place, member, false, queue);
  if (std::ranges::none_of(member.gpu.targets,
                           [](const auto& entry) { return entry.second.relocatable > 0; }))
    return;
  for (const binary::Section& place : elf.relocatable_fatbins)
    add_containers(file, place, member, true, queue);
}

void add_member_images(binary::ByteSource& file, const Binary& member, ImageQueue& queue) {
  if (member.format == "fatbin") {
    add_containers(file, {0, file.size()}, member, false, queue);
  } else if (member.format == "static-library") {
    binary::for_each_in_ar(file, [&](binary::ByteSource& object) {
      if (object.starts_with(binary::elf_magic))
        add_elf_images(object, binary::read_elf(object), member, queue);
    });
  } else {
    add_elf_images(file, member.elf, member, queue);
  }
  queue.finish();
}

}  // namespace

Diagnostics for_each_gpu_image(const Archive& archive, const Scan& scan, const Visit& visit) {
  std::map<std::string_view, const binary::ZipMember*> members;
  for (const binary::ZipMember& member : archive.zip().members()) members[member.name] = &member;
  Report report(archive.file());
  ImageQueue queue(visit);
  for (const Binary& one : scan.binaries) {
    if (one.unreadable || one.gpu.targets.empty()) continue;
    try {
      binary::Unpacker file(archive.zip(), *members.at(one.path), sys::throw_if_interrupted);
      add_member_images(file, one, queue);
    } catch (const binary::LimitError& error) {
      report.add("unreadable",
                 fmt::format("the kernels of {} were not all read: {}", one.path, error.what()));
    } catch (const binary::FormatError& error) {
      report.add("bad-fatbin", fmt::format("{} is damaged: {}", one.path, error.what()), fetch_again);
    }
    queue.abandon();
  }
  return report.findings();
}

}  // namespace tebuild::wheel
