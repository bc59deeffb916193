<!-- Warnings go to the console, where the host keeps their end. The servers' own set-up writes dozens of files. -->
<configuration>
  <appender name="console" class="org.apache.rocketmq.logging.ch.qos.logback.core.ConsoleAppender">
    <encoder>
      <pattern>%d{HH:mm:ss.SSS} %level %logger{0}: %message%n%exception{5}</pattern>
    </encoder>
  </appender>
  <!-- It says eight times a second that the timer wheel is off. -->
  <logger name="RocketmqPop" level="ERROR"/>
  <root level="WARN">
    <appender-ref ref="console"/>
  </root>
</configuration>
