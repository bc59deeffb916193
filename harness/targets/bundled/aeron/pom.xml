<!-- Maven only fetches: Aeron, the SBE code generator, and a JSON library for the adapter protocol. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lockstride</groupId>
  <artifactId>aeron-adapter</artifactId>
  <version>0</version>
  <dependencies>
    <dependency><groupId>io.aeron</groupId><artifactId>aeron-all</artifactId><version>${aeron.version}</version></dependency>
    <dependency><groupId>uk.co.real-logic</groupId><artifactId>sbe-tool</artifactId><version>1.38.1</version></dependency>
    <dependency><groupId>com.google.code.gson</groupId><artifactId>gson</artifactId><version>2.10.1</version></dependency>
  </dependencies>
</project>
