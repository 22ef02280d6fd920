<!-- The command line, for a machine that has JDK 25. -->
<assembly xmlns="http://maven.apache.org/ASSEMBLY/2.2.0">
  <id>cli</id>
  <formats><format>tar.gz</format></formats>
  <baseDirectory>eyewall</baseDirectory>
  <files>
    <file>
      <source>scripts/bundled-launcher</source>
      <outputDirectory>bin</outputDirectory>
      <destName>eyewall</destName>
      <fileMode>0755</fileMode>
    </file>
  </files>
  <fileSets>
    <fileSet>
      <directory>scripts</directory>
      <outputDirectory>bin</outputDirectory>
      <includes><include>find-tools.sh</include><include>jvm-flags.sh</include><include>peers*.py</include></includes>
      <fileMode>0755</fileMode>
    </fileSet>
    <fileSet>
      <includes><include>LICENSE</include><include>README.md</include><include>docs/**</include></includes>
    </fileSet>
  </fileSets>
  <dependencySets>
    <dependencySet><outputDirectory>lib</outputDirectory></dependencySet>
  </dependencySets>
</assembly>
