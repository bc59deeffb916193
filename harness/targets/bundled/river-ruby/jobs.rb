# frozen_string_literal: true

# Turns the protocol's jobs into the library's, and its rows back.
module Jobs
  RawArgs = Struct.new(:kind, :text) { def to_json(*) = text }
  PLAIN_COLUMNS = %i[id attempt kind max_attempts priority queue state tags unique_states].freeze

  module_function

  # Older releases lack some options.
  def option?(name)
    River::InsertOpts.method_defined?("#{name}=")
  end

  def args(job)
    kind = job.fetch('kind', 'conformance_echo')
    return RawArgs.new(kind, job['args_json']) if job['args_json']

    River::JobArgsHash.new(kind, { behavior: '', duration_ms: 0, message: job.fetch('message', '') })
  end

  def insert_opts(job, opts = job.fetch('opts', {}))
    Failure.lacks('pending state') if opts['pending'] && !option?(:state)
    River::InsertOpts.new(
      **opts.slice('max_attempts', 'metadata', 'priority', 'queue', 'tags').transform_keys(&:to_sym),
      **(opts['pending'] ? { state: 'pending' } : {}),
      scheduled_at: opts['scheduled_at']&.then { |text| Time.iso8601(text) },
      unique_opts: opts['unique']&.then { |unique| unique_opts(unique, job['selected_unique_components'] || []) }
    )
  end

  def unique_opts(unique, paths)
    Failure.lacks('path below the top level') if paths.any? { |path| path.size != 1 }
    River::UniqueOpts.new(
      by_args: (paths.empty? || paths.flatten if unique['by_args']),
      by_period: period(unique),
      by_queue: unique['by_queue'] || nil,
      by_state: unique['by_state'],
      exclude_kind: unique['exclude_kind'] || nil
    )
  end

  def period(unique)
    nanoseconds = (unique.fetch('by_period_ms', 0) * 1_000_000) + unique.fetch('by_period_nanos', 0)
    seconds, fraction = nanoseconds.divmod(1_000_000_000)
    Failure.lacks('period with a fraction of a second') unless fraction.zero?
    seconds.nonzero?
  end

  def describe(result)
    row = result.job
    plain = PLAIN_COLUMNS.to_h { |name| [name, row.send(name)] }
    times = %i[created_at finalized_at scheduled_at].to_h { |name| [name, row.send(name)&.iso8601(9)] }
    { **plain, **times, metadata: row.metadata.to_h, unique_key: row.unique_key&.unpack1('H*'),
                        unique_skipped_as_duplicate: result.unique_skipped_as_duplicated }
  end
end
