#pragma once

#include <gmock/gmock.h>

/// The statement throws that type, and its message holds `text`.
#define EXPECT_ERROR(statement, type, text)          \
  EXPECT_THAT([&] { static_cast<void>(statement); }, \
              ::testing::ThrowsMessage<type>(::testing::HasSubstr(text)))
