# frozen_string_literal: true

# The library's drivers, each set up as its own documentation shows. They connect when first used.
module Database
  module_function

  def driver
    require "riverqueue-#{DRIVER}"
    url = ENV.fetch('RIVER_CONFORMANCE_DATABASE_URL')
    ENV['PGAPPNAME'] = ENV.fetch('RIVER_CONFORMANCE_APPLICATION_NAME', '')
    DRIVER == 'sequel' ? sequel(url) : active_record(url)
  end

  def sequel(url)
    River::Driver::Sequel.new(Sequel.connect(url, test: false, max_connections: 10))
  end

  def active_record(url)
    ActiveRecord::Base.establish_connection(url:, pool: 10)
    River::Driver::ActiveRecord.new
  end

  # What a web framework does around each request: it returns the thread's connection to the pool.
  def as_request
    yield
  ensure
    ActiveRecord::Base.connection_handler.clear_active_connections! if defined?(ActiveRecord)
  end
end

# Both drivers tie a transaction to a block and its thread, so each open one has a thread that waits for work.
class Transaction
  def initialize(driver)
    @work = Queue.new
    @results = Queue.new
    Thread.new { report { Database.as_request { driver.transaction { serve(driver) } } } }
    result
  end

  def run(&block)
    @work << block
    result
  end

  # `ending` is :commit or :rollback.
  def finish(ending)
    @work << ending
    result
  end

  private

  def serve(driver)
    report { nil }
    while (work = @work.pop) != :commit
      raise driver.rollback_exception if work == :rollback

      report(&work)
    end
  end

  def report
    @results << [yield, nil]
  rescue StandardError => e
    @results << [nil, e]
  end

  def result
    value, error = @results.pop
    error ? raise(error) : value
  end
end
