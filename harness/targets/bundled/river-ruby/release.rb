# frozen_string_literal: true

# The target's version names the release and, after a plus sign, its driver.
RELEASE, DRIVER = [*ARGV.fetch(0).split('+', 2), 'sequel']
abort "the driver is sequel or activerecord, not #{DRIVER}" unless %w[sequel activerecord].include?(DRIVER)
