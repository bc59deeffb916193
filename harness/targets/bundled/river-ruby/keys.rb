# frozen_string_literal: true

require 'digest'

# A driver with no database, which keeps what the client would store.
class KeyDriver
  attr_reader :params

  def job_insert(params)
    @params = params
    [nil, false]
  end

  def job_insert_many(all)
    all.map { |params| job_insert(params) }
  end
end

# The client takes no clock and shows no preimage, so for the length of a block it is lent a clock, and its hash is
# watched.
module Watch
  class << self
    attr_accessor :now, :preimage

    def preimage_at(now)
      self.now = now
      self.preimage = nil
      yield
      preimage
    ensure
      self.now = nil
    end
  end

  Time.singleton_class.prepend(Module.new { def now(...) = Watch.now&.dup || super })
  Digest::SHA256.singleton_class.prepend(Module.new { def digest(text) = super(Watch.preimage = text) })
end
