#include "tebuild/environment/images.hpp"

#include <gtest/gtest.h>

#include "../pipeline/fakes.hpp"

namespace tebuild::environment {
namespace {

/// Answers as Docker does with its containerd store: for its own platform, unless asked for another.
constexpr const char* containerd_docker = R"(#!/bin/sh
case "$*" in
  "image inspect --platform=linux/arm64 -- both") echo '[{"Id": "sha256:variant", "Architecture": "arm64"}]' ;;
  "image inspect --platform="*) exit 1 ;;
  "image inspect -- localhost/"*) exit 1 ;;
  "image inspect -- "*) echo '[{"Id": "sha256:index", "Architecture": "amd64"}]' ;;
esac
)";

TEST(EngineImages, AreInspectedByPlatformInTheContainerdStore) {
  const sys::TemporaryFolder folder;
  const fs::path docker = folder.path() / "docker";
  sys::write_file(docker, containerd_docker);
  fs::permissions(docker, fs::perms::owner_all);
  const EngineOptions options{.base_image = "both", .pull = Pull::never};
  const LockFile lock;
  EngineImages images({docker.string(), model::Arch::x86_64}, options, lock, {});
  fakes::Log log;

  const container::ImageInfo foreign = images.base(model::Arch::aarch64, log);
  EXPECT_EQ(foreign.arch, "aarch64");
  EXPECT_EQ(foreign.id, "index");
  const std::vector<Layer> layers = {{"tools", {"make"}}};
  EXPECT_NE(images.stack(layers, model::Arch::aarch64, log), images.stack(layers, model::Arch::x86_64, log));
  EXPECT_THROW(images.named("amd64-only", model::Arch::aarch64, log), agent::Failure);
}

}  // namespace
}  // namespace tebuild::environment
