# frozen_string_literal: true

# Lets Lockstride drive River's Ruby client, riverqueue.

require 'json'
require 'riverqueue'
require 'time'
%w[release database jobs keys].each { |name| require_relative name }

# An answer with one of the protocol's error codes.
class Failure < StandardError
  METHOD_NOT_FOUND = -32_601
  NOT_FOUND = -32_001
  REJECTED = -32_002
  DATABASE_ERROR = -32_003
  UNSUPPORTED = -32_004

  attr_reader :code

  def initialize(code, message)
    super(message.scrub)
    @code = code
  end

  def self.lacks(what)
    raise new(UNSUPPORTED, "the library has no #{what}")
  end

  # Both drivers wrap the error of the pg gem.
  def self.from(error)
    return error if error.is_a?(Failure)

    causes = Enumerator.produce(error, &:cause).take_while(&:itself)
    cause = causes.find { |each| defined?(PG) && each.is_a?(PG::Error) }
    return new(REJECTED, error.message) unless cause

    state = cause.result&.error_field(PG::PG_DIAG_SQLSTATE)
    new(DATABASE_ERROR, [cause.message.strip, ("(SQLSTATE #{state})" if state)].compact.join(' '))
  end
end

# Each public method is one of the protocol's.
class Adapter
  def initialize
    @transactions = {}
  end

  def handshake(_)
    extensions = %w[any_job exact_args checks_options pipelining] + (Jobs.option?(:metadata) ? [] : ['no_metadata'])
    version = Gem.loaded_specs['riverqueue']&.version
    { protocol_revision: 1, implementation: 'ruby', implementation_version: version&.to_s, extensions: }
  end

  def unique_key(params)
    opts = Jobs.insert_opts(params, { **params.slice('queue', 'scheduled_at'), 'unique' => params['options'] })
    keeper = KeyDriver.new
    preimage = Watch.preimage_at(Time.iso8601(params['now'])) do
      River::Client.new(keeper).insert(Jobs.args(params), insert_opts: opts)
    end
    stored = keeper.params
    { sha256: stored.unique_key&.unpack1('H*'), state_mask: stored.unique_states&.to_i(2), preimage: preimage&.scrub }
  end

  def insert(job) = Database.as_request { insert_one(job) }

  def insert_many(params) = Database.as_request { insert_batch(params['jobs']) }

  def tx_begin(params)
    raise Failure.new(Failure::REJECTED, 'the handle is in use') if @transactions.key?(params['handle'])

    @transactions[params['handle']] = Transaction.new(driver)
    {}
  end

  def tx_insert(params) = transaction(params).run { insert_one(params['job']) }

  def tx_insert_many(params) = transaction(params).run { insert_batch(params['jobs']) }

  def tx_commit(params) = finish(params, :commit)

  def tx_rollback(params) = finish(params, :rollback)

  private

  # The drivers take long to load, and keys do without them.
  def driver = @driver ||= Database.driver

  def client = @client ||= River::Client.new(driver)

  def insert_one(job)
    Jobs.describe(client.insert(Jobs.args(job), insert_opts: Jobs.insert_opts(job)))
  end

  def insert_batch(jobs)
    all = jobs.map { |job| River::InsertManyParams.new(Jobs.args(job), insert_opts: Jobs.insert_opts(job)) }
    rows = client.insert_many(all).map { |result| Jobs.describe(result) }
    { results: rows.map { |row| { job: row, **row.slice(:unique_skipped_as_duplicate) } } }
  end

  def transaction(params)
    @transactions.fetch(params['handle']) { raise Failure.new(Failure::NOT_FOUND, 'unknown handle') }
  end

  def finish(params, ending)
    transaction(params).finish(ending)
    {}
  ensure
    @transactions.delete(params['handle'])
  end
end

def answer(adapter, request)
  method = request['method'].to_sym
  raise Failure.new(Failure::METHOD_NOT_FOUND, 'unknown method') unless Adapter.public_method_defined?(method, false)

  { result: adapter.public_send(method, request['params']) }
rescue StandardError => e
  failure = Failure.from(e)
  { error: { code: failure.code, message: failure.message } }
end

$stdout.sync = true
adapter = Adapter.new
$stdin.each_line do |line|
  request = JSON.parse(line)
  puts JSON.generate({ jsonrpc: '2.0', id: request['id'], **answer(adapter, request) })
end
