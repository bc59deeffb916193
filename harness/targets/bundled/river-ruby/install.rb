# frozen_string_literal: true

require 'rubygems/gem_runner'
require_relative 'release'

# Dependencies that the system has are not installed again, which spares compiling pg.
gems = ['riverqueue', "riverqueue-#{DRIVER}"].map { |name| "#{name}:#{RELEASE}" }
# The driver accepts any Active Record, but calls what came with 7.0.
gems.unshift('activerecord:>= 7.0') if DRIVER == 'activerecord'
Gem::GemRunner.new.run(['install', '--no-document', '--minimal-deps', *gems])
