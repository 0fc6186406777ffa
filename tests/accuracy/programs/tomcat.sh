#!/bin/sh
set -e
mkdir -p /tmp/tomcat/conf /tmp/tomcat/webapps/ROOT/WEB-INF
cd /tmp/tomcat
cp -r /compiled/classes webapps/ROOT/WEB-INF
cat >webapps/ROOT/WEB-INF/web.xml <<EOF
<web-app metadata-complete="true">
  <servlet><servlet-name>wait</servlet-name><servlet-class>Wait</servlet-class></servlet>
  <servlet-mapping><servlet-name>wait</servlet-name><url-pattern>/</url-pattern></servlet-mapping>
</web-app>
EOF
cat >conf/context.xml <<EOF
<Context><JarScanner scanClassPath="false"/></Context>
EOF
cat >conf/server.xml <<EOF
<Server port="-1">
  <Service name="Catalina" gracefulStopAwaitMillis="${AWAIT_MILLIS:-0}">
    <Connector port="8080" bindOnInit="false"/>
    <Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine>
  </Service>
</Server>
EOF
export CATALINA_BASE=/tmp/tomcat JAVA_HOME=/compiled/jdk JAVA_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
echo 'common.loader=/usr/share/tomcat10/lib/*.jar' >conf/catalina.properties
exec /usr/share/tomcat10/bin/catalina.sh run
